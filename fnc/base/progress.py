"""Progress of long work, on stderr. Nothing shows unless the caller asks for it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.5  # quick work shows nothing
_LINE_SECONDS = 5.0  # between plain lines, where stderr is not a terminal
_shown = ContextVar("progress_shown", default=False)


@contextmanager
def showing(show: bool = True) -> Iterator[None]:
    """Show, or hide, the progress of every task that starts inside this block."""
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


def is_showing() -> bool:
    return _shown.get()


class Task:
    """One piece of long work: `with Task("verifying", total) as task: task.advance()`.

    `show` overrides what `showing` has set.
    """

    def __init__(self, title: str, total: int | None = None, show: bool | None = None) -> None:
        self._title, self._total, self._done = title, total, 0
        self._show = _shown.get() if show is None else show
        self._on_terminal = self._show and sys.stderr.isatty()
        self._due = time.monotonic() + (_QUIET_SECONDS if self._on_terminal else _LINE_SECONDS)
        self._bar: Progress | None = None

    def __enter__(self) -> "Task":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, steps: int = 1, note: str = "") -> None:
        self._done += steps
        if not self._show or time.monotonic() < self._due:
            return
        text = f"{self._title}: {note}" if note else self._title
        if self._on_terminal:
            self._draw(text)
        else:
            share = f" ({self._done / self._total:.0%})" if self._total else ""
            print(text + share, file=sys.stderr, flush=True)
            self._due = time.monotonic() + _LINE_SECONDS

    def _draw(self, text: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            self._bar = Progress(
                BarColumn(20),
                TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task(text, total=self._total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=self._done, description=text)
