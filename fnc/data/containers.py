"""What workbooks and MATLAB files share: a library decodes them, and they hold many tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fnc.base.errors import InputError, suggest


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    """The libraries raise errors of many types on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot read it as {kind}: {error}") from None


def choose(path: Path, part: str, names: list[str], kind: str) -> str:
    if part and part not in names:
        raise InputError(f"{path}: no {kind} '{part}': {suggest(part, names)}")
    if not names:
        raise InputError(f"{path}: found no rows of numbers")
    if not part and len(names) > 1:
        raise InputError(
            f"{path}: more than one {kind} holds numbers ({', '.join(names)}): "
            f"name one, as in '{path.name}#{names[0]}'"
        )
    return part or names[0]
