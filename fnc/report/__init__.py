"""What a build says: on the terminal, as JSON, and as report.html.

It uses every package but `api` and `cli`.
"""
