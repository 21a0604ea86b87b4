"""Commands as the user would type them on this computer."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

_PLAIN_ON_WINDOWS = re.compile(r"[\w.:\\/=+-]+")


def typed_in(folder: Path, command: Sequence[str]) -> list[str]:
    """The lines that run a command in a folder. On Windows they suit cmd and PowerShell alike."""
    if sys.platform != "win32":
        return [f"{shlex.join(['cd', str(folder)])} && {shlex.join(command)}"]
    # Windows PowerShell has no &&, and cmd's cd does not change the drive.
    lines = [" ".join(map(_quoted, words)) for words in (["pushd", str(folder)], command)]
    return [*lines, "(in PowerShell, put & before that line)"] if lines[1][0] == '"' else lines


def _quoted(word: str) -> str:
    return word if _PLAIN_ON_WINDOWS.fullmatch(word) else f'"{word}"'
