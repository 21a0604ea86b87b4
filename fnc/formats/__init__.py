"""Models as people write them: our JSON, .fis, .fll, .fcl, and designs by hand.

It uses `models` and `base`.
"""

from fnc.formats.files import Model, load, read, save, to_text

__all__ = ["Model", "load", "read", "save", "to_text"]
