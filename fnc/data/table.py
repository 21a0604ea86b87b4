"""A table that has been read, and the ways to pick rows and columns from it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.errors import InputError, suggest
from fnc.base.names import folded
from fnc.data.numbers import non_finite_cells

Selector = str | int

_NOTHING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "<na>"}


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of cells. A cell that is no number is an error only once its column is selected."""

    source: str
    names: tuple[str, ...] | None
    units: tuple[str, ...]  # one per column, "" where unknown
    values: Floats  # NaN where a cell is not a number
    lines: Ints  # where each row stands in the source
    explain: Callable[[int, int], str]  # why the cell at (line, column) is not a number
    read_cells: Callable[[int], Mapping[int, str]]  # a column's text by line, in whole rows
    line_word: str = "line"
    period: float | None = None  # seconds from row to row, if the file itself says
    parts: tuple[str, ...] = ()  # other tables in the same file

    def __len__(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def index(self, selector: Selector) -> int:
        """The position, from 0, of a column given by its name or by its number from 1."""
        text = str(selector).strip()
        if isinstance(selector, str) and (found := self._named(text)) is not None:
            return found
        if re.fullmatch(r"-?[0-9]{1,9}", text):
            if not 1 <= int(text) <= self.width:
                raise InputError(
                    f"{self.source}: no column {text}: they run 1 to {self.width}{self._elsewhere}"
                )
            return int(text) - 1
        if self.names is None:
            raise InputError(
                f"{self.source}: no column '{text}': there is no header, "
                f"so give columns by number, 1 to {self.width}"
            )
        known = filter(None, self.names)
        raise InputError(
            f"{self.source}: no column '{text}': {suggest(text, known)}{self._elsewhere}"
        )

    @property
    def _elsewhere(self) -> str:
        if not self.parts:
            return ""
        listed = ", ".join(self.parts[:20]) + ", ..." * bool(self.parts[20:])
        return f". The file also holds {listed}: name one, as in '{self.source}#{self.parts[0]}'"

    def has(self, selector: Selector) -> bool:
        try:
            self.index(selector)
        except InputError:
            return False
        return True

    def name(self, selector: Selector) -> str:
        """A column's name as the header spells it, or else "column_N"."""
        index = self.index(selector)
        return (self.names[index] if self.names else "") or f"column_{index + 1}"

    def unit(self, selector: Selector) -> str:
        return self.units[self.index(selector)]

    def columns(
        self, selectors: Sequence[Selector], readings: bool = False, blanks: bool = False
    ) -> Floats:
        """The chosen columns, as (rows, columns). Every cell in them must be a finite number.

        Args:
            selectors: Each a column's name, or its number from 1.
            readings: Allow NaN and infinity, as a failed sensor gives, but still no blank or text.
            blanks: Allow cells that are empty or say that nothing was read. They give NaN.
        """
        indices = [self.index(selector) for selector in selectors]
        chosen = np.ascontiguousarray(self.values[:, indices])
        bad = ~np.isfinite(chosen)
        if readings:
            for position in np.flatnonzero(bad.any(axis=0)).tolist():
                stated = non_finite_cells(self.read_cells(indices[position]).items())
                rows = np.flatnonzero(np.isin(self.lines, list(stated)))
                chosen[rows, position] = [stated[line] for line in self.lines[rows]]
                bad[rows, position] = False
        if blanks:
            for position in np.flatnonzero(bad.any(axis=0)).tolist():
                cells, rows = self.read_cells(indices[position]), np.flatnonzero(bad[:, position])
                # A row with cells too many or too few has none, and stays an error.
                texts = (cells.get(line, "?") for line in self.lines[rows].tolist())
                bad[rows, position] = [text.strip().casefold() not in _NOTHING for text in texts]
                chosen[rows, position] = np.nan
        if bad.any():
            row, position = divmod(int(bad.argmax()), len(indices))
            line, column = int(self.lines[row]), indices[position]
            label = f"'{self.names[column]}'" if self.names and self.names[column] else column + 1
            count = int(bad.any(axis=1).sum())
            raise InputError(
                f"{self.source}: {self.line_word} {line}, column {label}: "
                + self.explain(line, column)
                + (f" (the first of {count:,} such rows)" if count > 1 else "")
            )
        return chosen

    def texts(self, selector: Selector) -> list[str]:
        """A column's cells as they are written. This reads the source again."""
        cells = self.read_cells(self.index(selector))
        return [cells.get(line, "").strip() for line in self.lines.tolist()]

    def inputs(self, names: Sequence[str], readings: bool = False) -> Floats:
        """A model's inputs: by name or, with no header, from the first columns in order."""
        if self.names is not None:
            return self.columns(names, readings)
        wanted = f"the model has {len(names)} inputs ({', '.join(names)})"
        numbered = [re.fullmatch(r"column_([0-9]+)", name) for name in names]
        if self.width > len(names) and all(numbered):  # it was trained on a file like this one
            return self.columns([int(match[1]) for match in numbered if match], readings)
        if self.width < len(names):
            raise InputError(f"{self.source}: has {self.width} columns, but {wanted}")
        if self.width > len(names) and counts_rows(self.values[:, 0]):
            raise InputError(
                f"{self.source}: has {self.width} columns and no header, and {wanted}. The first "
                "column may be an input or may count the rows: add a header that names the columns"
            )
        return self.columns(range(1, len(names) + 1), readings)

    def pick_rows(self, rows: str) -> "Table":
        """The rows `A:B` or `A:B:STEP`, as in a Python slice: from 0, without the header."""
        parts = [part.strip() for part in rows.split(":")]
        if len(parts) not in (2, 3) or not all(re.fullmatch(r"(-?\d{1,18})?", p) for p in parts):
            raise InputError(f"rows '{rows}': write A:B or A:B:STEP, such as 0:500, 500: or 2::3")
        part = slice(*(int(text) if text else None for text in parts))
        if part.step is not None and part.step < 1:
            raise InputError(f"rows '{rows}': the step must be 1 or more")
        if not len(self.lines[part]):
            raise InputError(f"{self.source}: rows '{rows}' picks none of its {len(self):,} rows")
        period = self.period and self.period * (part.step or 1)
        return replace(self, values=self.values[part], lines=self.lines[part], period=period)

    def _named(self, text: str) -> int | None:
        """The column that `text` names, by the strictest reading that finds any."""
        if self.names is None or not text:
            return None
        whole = [name + unit for name, unit in zip(self.names, self.units, strict=True)]
        readings = (
            (text, self.names),
            (folded(text), map(folded, self.names)),
            (_bare(text), map(_bare, whole)),  # "level (m)" for level, in m
            (_bare(text), map(_bare, self.names)),
            (_bare(text), (_bare(re.split(r"[(\[]", folded(name))[0]) for name in self.names)),
        )
        for wanted, spellings in readings:
            found = [index for index, spelling in enumerate(spellings) if spelling == wanted]
            if len(found) > 1:
                numbers = " or ".join(str(index + 1) for index in found)
                raise InputError(f"{self.source}: '{text}' could be column {numbers}: use a number")
            if found:
                return found[0]
        return None


def counts_rows(column: Floats) -> bool:
    """Whether a column reads 0, 1, 2, ... or 1, 2, 3, ..."""
    return len(column) > 2 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _bare(name: str) -> str:
    return re.sub(r"[\s_()\[\]]", "", folded(name))
