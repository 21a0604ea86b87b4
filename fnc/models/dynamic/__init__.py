"""Models with memory."""

from fnc.models.dynamic.controller import Controller, DynamicModel

__all__ = ["Controller", "DynamicModel"]
