"""A log that is written as it grows, so that whatever ends a run loses none of it."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import lexists
from pathlib import Path
from typing import TextIO

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.base.files import require_creatable
from fnc.base.names import unused
from fnc.base.text import as_cell

_KEPT_ROWS = 200_000  # in memory; the file has them all


def require_new(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: a log is a .csv file")
    if lexists(path):
        raise InputError(f"{path}: it exists, and fnc replaces no log; choose another name with -o")
    require_creatable(path)


class Log:
    """Its first column is the time, in seconds. The file is made when the first row comes."""

    def __init__(self, path: Path | None, signals: Sequence[str], more: Sequence[str] = ()) -> None:
        self.path, self.names = path, [unused("time_s", signals), *signals]
        for name in more:
            self.names.append(unused(name, self.names))
        self.rows: deque[tuple[float, ...]] = deque(maxlen=_KEPT_ROWS)
        self.count = 0
        self._file: TextIO | None = None

    def add(self, time: float, values: Sequence[float]) -> None:
        self.rows.append((time, *values))
        self.count += 1
        if self.path:
            with self._writing():
                file = self._file or self._opened(self.path)
                cells = (str(np.float32(value)).removesuffix(".0") for value in values)
                file.write(f"{round(time, 6):.15g},{','.join(cells)}\n")

    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.names, np.reshape(self.rows, (-1, len(self.names))).T, strict=True))

    def _opened(self, path: Path) -> TextIO:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("x", buffering=1, encoding="utf-8", newline="")
        csv.writer(self._file, lineterminator="\n").writerow(map(as_cell, self.names))
        return self._file

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.path}: cannot write it: {error.strerror}") from None

    def close(self) -> None:
        if self._file:
            with self._writing():
                self._file.close()
