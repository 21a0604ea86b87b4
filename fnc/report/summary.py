"""The result of a build, and how well its model and its C fit the data."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fnc.base.text import Lines, Result
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.accuracy.vectors import to_codes, to_values
from fnc.compiler.library.contents import Library
from fnc.loop import Simulation
from fnc.models.dynamic.record import record_of
from fnc.project import ModelSource
from fnc.project.source import Rows
from fnc.report.knobs_and_guards import knob_and_guard_lines
from fnc.verification.cases import job_for
from fnc.verification.result import Verification
from fnc.verification.toolchain import Target, find_target, load, missing_tool

_TUNED = "these figures are of the float model as it was tuned, on the plant that it was tuned for"
_MOST_SCORED = 20_000  # rows: enough for an RMSE, and quick in a simulator


@dataclass(frozen=True)
class FitScore:
    """The RMSE of one output on rows of data. Only "test" rows played no part in training."""

    output: str
    kind: str
    rows: int
    float_rmse: float
    c_rmse: float | None  # None for a block of a controller, which has no C of its own
    linear_rmse: float | None  # of a linear fit to the training rows, if there are any
    block: str | None = None

    def line(self) -> tuple[str, str]:
        name = f"{self.output} of '{self.block}'" if self.block else self.output
        in_c = "" if self.c_rmse is None else f", C {self.c_rmse:.4g}"
        linear = "" if self.linear_rmse is None else f"; a linear fit: {self.linear_rmse:.4g}"
        figures = f"float model {self.float_rmse:.4g}{in_c} ({self.rows:,} rows{linear})"
        return f"{self.kind.title()} error", f"{name}: RMSE of the {figures}"


def fit_scores(
    folder: Path, library: Library, target: Target, source: ModelSource
) -> tuple[FitScore, ...]:
    """The float model and the compiled C on the test rows or, with none, on the training rows."""
    blocks = tuple(score for part in source.parts for score in block_scores(part))
    if not (source.test_rows or source.training_rows):
        return blocks
    kind, rows = _scored(source)
    inputs, outputs = library.lowered.inputs, library.lowered.outputs
    runner = find_target("host") if missing_tool(target) else target
    with load(job_for(folder, library.source), runner) as machine:
        codes = machine.run(cases_for(library.lowered, to_codes(inputs, rows.x)))[:, : len(outputs)]
    answers = library.model.evaluate(rows.x), to_values(outputs, codes.astype(np.int64))
    in_float, in_c = (np.sqrt(np.mean((each - rows.y) ** 2, axis=0)).tolist() for each in answers)
    linear: list[float | None] = [None] * len(outputs)
    if source.training_rows:
        linear = [score.linear_rmse for score in source.scores(rows)]
    return tuple(
        FitScore(port.name, kind, len(rows.x), own, compiled, plain)
        for port, own, compiled, plain in zip(outputs, in_float, in_c, linear, strict=True)
    )


def block_scores(part: ModelSource) -> list[FitScore]:
    if not part.training_rows:
        return []
    kind, rows = _scored(part)
    return [
        FitScore(each.output, kind, each.rows, each.rmse, None, each.linear_rmse, part.model.name)
        for each in part.scores(rows)
    ]


def _scored(source: ModelSource) -> tuple[str, Rows]:
    rows = source.test_rows or source.training_rows
    assert rows
    every = 1 + len(rows.x) // _MOST_SCORED
    return "test" if source.test_rows else "training", Rows(rows.x[::every], rows.y[::every])


@dataclass(frozen=True)
class Build(Result):
    """What a build made and found. `folder` was written only if it is `ok`."""

    folder: Path
    library: Library
    verification: Verification
    source: ModelSource
    scores: tuple[FitScore, ...]
    findings: tuple[str, ...]
    simulation: Simulation | None = None  # with every trace, if there is a plant

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def problems(self) -> tuple[str, ...]:
        return self.verification.problems + (self.simulation.problems if self.simulation else ())

    def as_json(self) -> dict[str, Any]:
        return self.verification.as_json() | {
            "ok": self.ok,
            "problems": list(self.problems),
            "form": self.library.manifest.form,
            "loop": self.simulation and self.simulation.as_json(),
            "tuning": record.figures if (record := record_of(self.library.model)) else None,
            "folder": str(self.folder) if self.ok else None,
            "fit": [asdict(score) for score in self.scores],
            "findings": list(self.findings),
        }

    def lines(self) -> Lines:
        written = f"{self.folder} (see report.html there)" if self.ok else "nothing"
        return [
            self.verification.verdict(self.problems),
            *self.model_lines(),
            *(self.simulation.lines() if self.simulation else ()),
            *self.verification.figures(),
            *knob_and_guard_lines(self.library.model),
            ("Written", written),
        ]

    def model_lines(self) -> Lines:
        """How the model was learned, how well it fits, and the form that it takes in C."""
        source = self.source
        learned = source.training, source.neural, source.identification
        lines = [line for result in learned if result for line in result.lines()]
        if source.tuning:
            lines += [("Tuning", _TUNED), *source.tuning.lines()]
        fit = [score.line() for score in self.scores]
        return [*lines, *fit, ("Form", self.library.manifest.form)]
