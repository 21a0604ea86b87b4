"""Designs written by hand, in Python or in the [design] table of fnc.toml."""

from fnc.formats.designing.system import Design, design

__all__ = ["Design", "design"]
