"""How well a built model, and its C, fit the data."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fnc.accuracy.vectors import to_codes, to_values
from fnc.library.contents import Library
from fnc.project import Source
from fnc.toolchain import Target, load
from fnc.verification.cases import as_cases, job_for

_MOST_SCORED = 20_000  # rows


@dataclass(frozen=True)
class FitScore:
    """The RMSE of one output on rows of data. Only "test" rows played no part in training."""

    output: str
    kind: str
    rows: int
    float_rmse: float
    c_rmse: float

    def line(self) -> tuple[str, str]:
        figures = f"float model {self.float_rmse:.4g}, C {self.c_rmse:.4g}"
        text = f"{self.output}: RMSE of the {figures} ({self.rows:,} rows)"
        return f"{self.kind.title()} error", text


def fit_scores(
    folder: Path, library: Library, target: Target, source: Source
) -> tuple[FitScore, ...]:
    """The float model and the compiled C on the test rows or, with none, on the training rows."""
    if not (rows := source.test_rows or source.training_rows):
        return ()
    x, y = (part[:: 1 + len(part) // _MOST_SCORED] for part in rows)
    inputs, outputs = library.lowered.inputs, library.lowered.outputs
    with load(job_for(folder, library.source), target) as machine:
        codes = machine.run(as_cases(library, to_codes(inputs, x)))[:, : len(outputs)]
    answers = library.model.evaluate(x), to_values(outputs, codes.astype(np.int64))
    in_float, in_c = (np.sqrt(np.mean((answer - y) ** 2, axis=0)).tolist() for answer in answers)
    kind = "test" if source.test_rows else "training"
    return tuple(
        FitScore(port.name, kind, len(x), *errors)
        for port, *errors in zip(outputs, in_float, in_c, strict=True)
    )
