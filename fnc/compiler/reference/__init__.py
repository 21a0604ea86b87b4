"""The integer reference: it defines what the program means, and the C must match it."""

from fnc.compiler.reference.runner import Reference

__all__ = ["Reference"]
