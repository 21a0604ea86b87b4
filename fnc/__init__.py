"""Fuzzy-neural controllers, from data or a design file to verified fixed-point C.

Each command is a function of the same name. They load on first use, so that importing is quick.
"""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fnc.base.caches import provide_cache_folder
from fnc.base.errors import FncError, InputError, MissingToolError, VerificationError
from fnc.base.version import __version__

if TYPE_CHECKING:
    from fnc.api.building import build, generate, verify
    from fnc.api.commissioning import monitor, record
    from fnc.api.deploying import deploy
    from fnc.api.learning import identify, train, tune
    from fnc.api.models import check, eval, explain, export
    from fnc.api.simulating import simulate
    from fnc.api.tools import doctor, targets
    from fnc.formats import load
    from fnc.formats.designing import design
    from fnc.project import init

with suppress(OSError):  # with no temporary folder either, what needs no cache still works
    provide_cache_folder()

_HOMES = {
    "fnc.api.building": ("build", "generate", "verify"),
    "fnc.api.commissioning": ("record", "monitor"),
    "fnc.api.deploying": ("deploy",),
    "fnc.api.learning": ("identify", "train", "tune"),
    "fnc.api.simulating": ("simulate",),
    "fnc.api.models": ("check", "eval", "explain", "export"),
    "fnc.api.tools": ("doctor", "targets"),
    "fnc.formats.designing": ("design",),
    "fnc.formats": ("load",),
    "fnc.project": ("init",),
}
_PACKAGES = ("control", "neural", "plants", "plots", "project")
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}

__all__ = [
    "FncError",
    "InputError",
    "MissingToolError",
    "VerificationError",
    "__version__",
    "build",
    "check",
    "deploy",
    "design",
    "doctor",
    "eval",
    "explain",
    "export",
    "generate",
    "identify",
    "init",
    "load",
    "monitor",
    "record",
    "simulate",
    "targets",
    "train",
    "tune",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"fnc.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fnc' has no attribute '{name}'")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
