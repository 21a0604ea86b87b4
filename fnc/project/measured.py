"""The keys that name a table of measurements, and the rows that check and test a model."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import model_validator

from fnc.base.errors import InputError
from fnc.base.settings import Settings
from fnc.data import Table, read_table
from fnc.project.source import FileName


class DataKeys(Settings):
    data: FileName | None = None
    rows: str | None = None
    check: FileName | None = None
    test: FileName | None = None
    test_rows: str | None = None

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.test and self.test_rows:
            raise ValueError("give either 'test' or 'test_rows', not both")
        if not self.data and (keys := self.model_fields_set & {"rows", "check", "test_rows"}):
            raise ValueError(f"'{min(keys)}' needs 'data'")
        return self

    def tables(self, folder: Path, place: str) -> tuple[Table | None, Table | None, Table | None]:
        """The rows that train, those that check, and those that test."""
        others = [(folder / file).resolve() for file in (self.data, self.check) if file]
        if self.test and (folder / self.test).resolve() in others:
            raise InputError(
                f"{folder / self.test}: the test file must not also train or check the model; "
                "to hold out part of the data, use test_rows"
            )
        files = self.data, self.check, self.test
        whole, check, test = (read_table(folder / file) if file else None for file in files)
        if whole is None:
            return None, check, test
        used = _picked(whole, self.rows or ":", f"{place}.rows")
        if self.test_rows:
            test = _picked(whole, self.test_rows, f"{place}.test_rows")
            if not (kept := ~np.isin(used.lines, test.lines)).any():
                raise InputError(f"{place}.test_rows: it leaves no rows to train on")
            used = replace(used, values=used.values[kept], lines=used.lines[kept])
        return used, check, test


def _picked(table: Table, rows: str, place: str) -> Table:
    try:
        return table.pick_rows(rows)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
