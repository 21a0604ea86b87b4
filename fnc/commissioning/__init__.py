"""A board that is wired to a plant: recording an experiment, and watching a running controller.

It uses `project`, `verification`, `plots` and what they use.
"""
