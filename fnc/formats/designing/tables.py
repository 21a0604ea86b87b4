"""Rules as the familiar table: one input down the side, another along the top."""

import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fnc.formats.reading import check_count, number
from fnc.formats.sentences import Names
from fnc.models.fuzzy import All, AndNorm, Conclusion, Input, Is, Output, Rule, Term

NO_RULE = "-"
_SLASH = r"[/\\]"


def table_rules(
    table: Any, inputs: Sequence[Input], output: Output, index: int, norm: AndNorm
) -> tuple[list[Rule], Output]:
    """The rules, and the output, which gains a constant for each number in a Sugeno table."""
    rows = _cells(table)
    is_labelled = len(rows) > 1 and re.search(_SLASH, rows[0][0])
    down, across = _axes(rows[0][0] if is_labelled else None, inputs)
    row_terms, column_terms = (list(range(len(inputs[i].terms))) for i in (down, across))
    if is_labelled:
        column_terms = _labelled(rows[0][1:], inputs[across])
        row_terms = _labelled([row[0] for row in rows[1:]], inputs[down])
        rows = [row[1:] for row in rows[1:]]
    if len(rows) != len(row_terms):
        name = inputs[down].name
        raise ValueError(f"there are {len(rows)} rows, but '{name}' has {len(row_terms)} terms")
    check_count(sum(cell != NO_RULE for row in rows for cell in row), "rules")
    terms = _Consequents(output)
    rules = []
    for count, (row_term, row) in enumerate(zip(row_terms, rows, strict=True), 1):
        if len(row) != len(column_terms):
            wanted = f"{len(column_terms)} terms of '{inputs[across].name}'"
            raise ValueError(f"row {count} has {len(row)} cells for {wanted}")
        for column_term, cell in zip(column_terms, row, strict=True):
            if cell != NO_RULE:
                parts = Is(variable=down, term=row_term), Is(variable=across, term=column_term)
                then = Conclusion(output=index, term=terms.find(cell, count))
                rules.append(Rule(when=All(parts=parts, norm=norm), then=(then,)))
    return rules, output.replace(terms=tuple(terms.terms))


def _cells(table: Any) -> list[list[str]]:
    rows = table.splitlines() if isinstance(table, str) else table
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    if not isinstance(rows, list | tuple):
        raise ValueError("expected text or a list of rows")
    split = [row.split() if isinstance(row, str) else row for row in rows]
    for row in split:
        if not (isinstance(row, list | tuple) and all(isinstance(c, str | Real) for c in row)):
            raise ValueError("expected each row as text, or as a list of names or numbers")
    return [[str(cell) for cell in row] for row in split if row]


def _axes(corner: str | None, inputs: Sequence[Input]) -> tuple[int, int]:
    """The inputs down the side and along the top."""
    if corner is None:
        if len(inputs) != 2:
            raise ValueError("name the table's two inputs in its corner, as in 'e/de'")
        return 0, 1
    names = Names([signal.name for signal in inputs])
    for slash in re.finditer(_SLASH, corner):  # a name such as de/dt has its own
        down, across = names.get(corner[: slash.start()]), names.get(corner[slash.end() :])
        if down is not None and across is not None and down != across:
            return down, across
    raise ValueError(f"the corner '{corner}' must name two of the inputs: {', '.join(names.exact)}")


def _labelled(labels: Sequence[str], signal: Input) -> list[int]:
    names = Names([term.name for term in signal.terms])
    terms = [names.find(label, "a label", "term", f" of '{signal.name}'") for label in labels]
    if len(set(terms)) < len(terms):
        raise ValueError(f"a term of '{signal.name}' labels more than one row or column")
    return terms


class _Consequents:
    def __init__(self, output: Output) -> None:
        self.output, self.terms = output, list(output.terms)
        self.names = Names([term.name for term in output.terms])
        self.constants: dict[float, int] = {}

    def find(self, cell: str, row: int) -> int:
        is_number = re.match(r"[-+−]?\.?\d", cell) and self.names.get(cell) is None
        if not (is_number and self.output.is_sugeno):
            return self.names.find(cell, f"row {row}", "term", f" of '{self.output.name}'")
        if (value := number(cell)) not in self.constants:
            self.constants[value] = len(self.terms)
            self.terms.append(Term(name=cell, shape="constant", params=(value,)))
        return self.constants[value]
