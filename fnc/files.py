"""Reading users' files, writing ours, and finding the data that ships with the package."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from fnc.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel holds templates/ and targets/ inside the package; a checkout has them beside it.
DATA_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

MEGABYTE = 1_000_000
# A table has few letters to tell code pages apart by. Each one more, such as Cyrillic or Greek,
# would be taken for many files in Windows-1252.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "gb18030", "shift_jis_2004"),
)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            content = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if too_large or len(content) > limit:
        raise InputError(f"{path}: larger than the limit of {limit // MEGABYTE} MB")
    return content


def read_text(path: Path, limit: int) -> str:
    """A user's file as text. All of it is examined: its one accent may be on the last line."""
    import chardet

    content = read_bytes(path, limit)
    found = chardet.detect(
        content, max_bytes=limit, include_encodings=_ENCODINGS, compat_names=False
    )
    if (encoding := found["encoding"]) is None:
        raise InputError(f"{path}: not a text file")
    return content.decode(encoding, "replace").removeprefix("\ufeff")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C, and a request to terminate, until the block ends."""
    if threading.current_thread() is not threading.main_thread():  # only it handles signals
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not None  # None is a host program's, and cannot be restored
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


@uninterrupted()
def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file in full before any replaces its old self, so a failure loses nothing."""
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{path.name}.{os.getpid()}.draft")
            drafts[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):  # it has been moved, or was never made
                draft.unlink()
