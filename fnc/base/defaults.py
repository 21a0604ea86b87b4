"""Defaults that the commands, the Python functions and project files share."""

TARGET = "cortex-m0"
TOLERANCE = 0.1  # percent
