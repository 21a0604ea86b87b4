"""What every package needs: errors, files, schemas, templates, progress and threads.

It uses no other package.
"""
