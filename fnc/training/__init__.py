"""Learning: Sugeno models from tables, plants from logs, and controllers from plants.

It uses `plants`, `control`, `data` and what they use. Nothing is imported here, so that the options
load quickly.
"""
