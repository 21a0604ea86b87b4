"""Somewhere for numba, zig and matplotlib to keep their caches, where there is no home folder."""

import atexit
import os
import sys
from pathlib import Path

_USERS = ("numba", "zig", "matplotlib")


def provide_cache_folder() -> None:
    """Set the environment, which child processes inherit, only where the usual folders fail."""
    if sys.platform == "win32":  # all three keep to the profile, which every account has
        return
    cache = _usual_folder("XDG_CACHE_HOME", "~/.cache")
    if not all(_is_writable(cache / user) for user in _USERS):
        cache = _private_folder()
        os.environ["XDG_CACHE_HOME"] = str(cache)
        if sys.platform == "darwin":  # where numba ignores the line above
            os.environ.setdefault("NUMBA_CACHE_DIR", str(cache / "numba"))
    elif "HOME" not in os.environ:  # zig does not ask the system for the home folder
        os.environ["XDG_CACHE_HOME"] = str(cache)
    if not _is_writable(_usual_folder("XDG_CONFIG_HOME", "~/.config") / "matplotlib"):
        os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))


def _usual_folder(variable: str, default: str) -> Path:
    # Path.expanduser would raise for a user with no entry; this leaves a relative path.
    return Path(os.environ.get(variable) or os.path.expanduser(default))  # noqa: PTH111


def _is_writable(folder: Path) -> bool:
    """Whether the folder can be written, or made. This makes nothing."""
    if not folder.is_absolute():
        return False
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def _private_folder() -> Path:
    """A cache holds code, so its folder is new, has a random name, and is this user's alone."""
    import shutil  # these take time, and are seldom needed
    import tempfile

    folder = tempfile.mkdtemp(prefix="fnc-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
