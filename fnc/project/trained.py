"""The [train] table: a model fitted to a table of measurements."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from fnc.base.errors import FncError
from fnc.base.schema import OneOrMore
from fnc.data import Table
from fnc.project.measured import DataKeys
from fnc.project.source import FileName, Rows, Source
from fnc.training.options import TrainOptions


class Train(DataKeys, TrainOptions):
    data: FileName
    inputs: OneOrMore[str | int] = Field(min_length=1)
    output: OneOrMore[str | int] = ()
    outputs: OneOrMore[str | int] = ()

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if bool(self.output) == bool(self.outputs):
            raise ValueError("give either 'output' or 'outputs'")
        return self

    def obtain(self, name: str, folder: Path, place: str) -> Source:
        used, check, test = self.tables(folder, place)
        assert used is not None
        given = self.model_fields_set & set(TrainOptions.model_fields)
        options = TrainOptions(**{key: getattr(self, key) for key in given})
        return fit_table(used, self.inputs, self.output or self.outputs, options, name, check, test)


def fit_table(
    table: Table,
    inputs: Sequence[str | int],
    outputs: Sequence[str | int],
    options: TrainOptions,
    name: str,
    check: Table | None = None,
    test: Table | None = None,
) -> Source:
    from fnc.training.fitting import advice, fit  # numba is slow to import

    def rows(of: Table) -> Rows:
        """Another file's header says where its columns are."""
        by_name = of.names and table.names and of.names != table.names
        find = table.name if by_name else lambda column: table.index(column) + 1
        return Rows(*(of.columns([find(c) for c in side]) for side in (inputs, outputs)))

    as_in_header = {
        key: tuple(map(table.name, getattr(options, key)))
        for key in options.model_fields_set & {"increasing", "decreasing", "rule_inputs"}
    }
    training_rows, test_rows = rows(table), None if test is None else rows(test)
    checking = None if check is None else rows(check)
    try:
        training = fit(
            *training_rows,
            inputs=[table.name(column) for column in inputs],
            outputs=[table.name(column) for column in outputs],
            check=checking,
            options=options.model_copy(update=as_in_header),
            name=name,
            units={table.name(column): table.unit(column) for column in (*inputs, *outputs)},
        )
        return Source(training.model, (), training, training_rows, test_rows).tested(
            advice(options)
        )
    except FncError as error:
        raise type(error)(f"{table.source}: {error}") from None
