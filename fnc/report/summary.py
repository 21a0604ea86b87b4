"""The result of a build, and its figures."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fnc.compiler.library.contents import Library
from fnc.loop import Simulation
from fnc.project import Source
from fnc.report.fit import FitScore
from fnc.report.lines import Lines, aligned, training_lines, tuning_lines
from fnc.verification.result import Verification


@dataclass(frozen=True)
class Build:
    folder: Path
    library: Library
    verification: Verification
    source: Source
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
            "folder": str(self.folder) if self.ok else None,
            "fit": [asdict(score) for score in self.scores],
            "findings": list(self.findings),
        }

    def lines(self) -> Lines:
        lines = training_lines(self.source.training) if self.source.training else []
        lines += self.source.identification.lines() if self.source.identification else []
        lines += tuning_lines(self.source.tuning) if self.source.tuning else []
        lines += [score.line() for score in self.scores]
        lines += self.simulation.lines() if self.simulation else []
        return [*lines, ("Form", self.library.manifest.form), *self.verification.lines()]

    def __str__(self) -> str:
        written = f"{self.folder} (see report.html there)" if self.ok else "nothing"
        verdict = self.verification.verdict(self.problems)
        return aligned([verdict, *self.lines(), ("Written", written)])
