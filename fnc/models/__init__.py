"""The float models, which say what a design means before any rounding, and their design checks.

It uses `base`.
"""
