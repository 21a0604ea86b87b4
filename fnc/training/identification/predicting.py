"""A plant model's predictions for a table."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError
from fnc.base.notes import tell
from fnc.data import Table
from fnc.models.kinds import Model
from fnc.models.narx import Narx
from fnc.models.readings import respond
from fnc.training.identification.sampling import Series, even_runs
from fnc.training.identification.timing import SAME_PERIOD, check_times, clock_of
from fnc.training.problem import model_columns


def predict(model: Narx, table: Table, free_run: bool) -> Floats:
    """(rows, outputs). A free run reads only the measured outputs that it echoes.

    Where rows are missing or uneven, the model runs on even samples as it did in training.
    """
    names, count = [signal.name for signal in (*model.inputs, *model.outputs)], len(model.inputs)
    if free_run and any(equation.logged.horizon for equation in model.equations):
        tell([f"'{model.name}' runs away unless it is controlled, so its free run means nothing"])
    if not free_run and table.width == count:
        check_log(model, table)
        tell([f"{table.source}: has no measured '{names[count]}', so the model runs from rest"])
        return respond(model, table.inputs(names[:count], readings=True), model.evaluate)
    columns, notes = model_columns(table, names), list[str]()
    stated = None if model.logged.resampled else model.period_s
    clock = clock_of(table, None, list(map(table.index, columns)), stated, notes)
    own = clock.period or table.period
    step = model.period_s / own if model.logged.resampled and model.period_s and own else 1.0
    if table.period and stated and abs(table.period / stated - 1) > SAME_PERIOD:
        raise InputError(f"{table.source}: its period is {table.period:g} s, not {stated:g} s")
    if step == 1 and (np.diff(clock.places) == 1).all():
        tell(notes)
        log = np.pad(table.columns(columns[:count]), ((0, 0), (0, len(model.outputs))))
        if read := model.depth if free_run else len(table):
            log[:read, count:] = table.pick_rows(f":{read}").columns(columns[count:])
        return model.follow(log, free_run)
    tell([*notes, f"{table.source}: its rows are not one period apart, so they are interpolated"])
    values = table.columns(columns).T
    signals = [Series(clock.places, each, k < count) for k, each in enumerate(values)]
    runs = even_runs(table.source, signals, step)
    times = np.concatenate([run.times for run in runs])
    found = np.concatenate([model.follow(run.values, free_run) for run in runs])
    return np.column_stack([np.interp(clock.places, times, each) for each in found.T])


def check_log(model: Model, table: Table) -> None:
    """A model with memory takes one row a period, so a time column must show just that."""
    own = {signal.name for signal in (*model.inputs, *model.outputs)}
    signals = [index for index in range(table.width) if table.name(index + 1) in own]
    notes: list[str] = []
    check_times(table, signals, model.period_s, notes)
    tell(notes)
