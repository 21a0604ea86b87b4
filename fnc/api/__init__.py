"""The Python functions behind the commands. `fnc` exports them.

It uses every package but `cli`.
"""
