"""What every reader of a design file needs: lines, numbers, names, and errors with a place."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fnc.base.errors import InputError, quoted, suggest
from fnc.base.schema import checked
from fnc.models.fuzzy import FuzzySystem, Input, Output, Rule
from fnc.models.validation import MAX_INPUTS, MAX_OUTPUTS, MAX_RULES, MAX_TERMS

T = TypeVar("T")

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|nan)", re.IGNORECASE | re.ASCII)
_LIMITS = {
    "inputs": MAX_INPUTS,
    "outputs": MAX_OUTPUTS,
    "terms": MAX_TERMS,
    "rules": MAX_RULES,
    "rule blocks": MAX_RULES,
}
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` before the cause of any ValueError that has no place yet."""
    with checked(place):
        try:
            yield
        except (InputError, ValidationError):
            raise
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None


@dataclass
class Reading:
    """One file being read, and the remarks that the user should see about it."""

    path: str
    notes: list[str] = field(default_factory=list)
    line: int | None = None
    _lines_of_parts: dict[str, int | None] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.path}: line {self.line}" if self.line else self.path

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        """Errors and notes inside this block belong to `line`, or with None to the whole file."""
        outer, self.line = self.line, line
        with located(self.place):
            yield
        self.line = outer

    def note(self, remark: str) -> None:
        self.notes.append(f"{self.place}: {remark}")

    def mark(self, part: str) -> None:
        """This line holds a part of the model, named as the model's own checks name it."""
        self._lines_of_parts[part] = None if part in self._lines_of_parts else self.line

    def system(
        self, name: str, inputs: Sequence[Input], outputs: Sequence[Output], rules: Sequence[Rule]
    ) -> FuzzySystem:
        """The whole system. A fault in a marked part is reported at its line."""
        try:
            return FuzzySystem(
                name=name or Path(self.path).stem,
                inputs=tuple(inputs),
                outputs=tuple(outputs),
                rules=tuple(rules),
            )
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            lines = (line for part, line in self._lines_of_parts.items() if f" {part}: " in cause)
            with self.at(next(lines, None)):
                raise


def check_count(count: int, what: str) -> None:
    """Refuse too many inputs, outputs, terms or rules before the work of reading them."""
    if count > _LIMITS[what]:
        raise ValueError(f"there are more {what} than the limit of {_LIMITS[what]:,}")


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    for index, line in enumerate(text.split("\n"), 1):
        if stripped := line.strip():
            yield index, stripped


def number(text: str) -> float:
    """A decimal number, inf or nan."""
    plain = text.replace("−", "-")
    if not _NUMBER.fullmatch(plain):
        advice = "; write decimals with a point" if re.search(r"\d,\d", text) else ""
        raise ValueError(f"{quoted(text)} is not a number{advice}")
    return float(plain)


def weight(text: str) -> float:
    value = number(text)
    if not 0 <= value <= 1:
        raise ValueError(f"a rule's weight must be from 0 to 1, but is {text}")
    return value


def default_value(text: str) -> float | str:
    """A stated value for when no rule fires, as the model holds it."""
    value = number(text)
    return "nan" if math.isnan(value) else value


def flag(text: str) -> bool:
    return choose(text, _FLAGS, "truth value")


def choose(word: str, table: Mapping[str, T], what: str) -> T:
    """The meaning of a format's keyword, in any case."""
    for name, meaning in table.items():
        if name.casefold() == word.casefold():
            return meaning
    raise ValueError(f"the {what} {quoted(word)} is not supported; {suggest(word[:60], table)}")
