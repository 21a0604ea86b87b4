"""Prints a proved program as C."""
