"""The compiled C in a loop with a plant.

The integer reference closes the loop, and the C replays its inputs in a process of its own. If the
C gives the same command at every sample, then by induction its own loop is the same run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.library.contents import Library
from fnc.loop.controllers import loop_codes
from fnc.loop.running import Trace
from fnc.verification.cases import job_for
from fnc.verification.endurance import FREEZE, long_run_job
from fnc.verification.toolchain import Machine, find_target, load


class Replay:
    def __init__(self, host: Machine, library: Library) -> None:
        self._host, self._library = host, library
        self.problems: list[str] = []

    def run(
        self, fixed: Trace, limits: tuple[float, float], place: str, frozen_from: int | None = None
    ) -> Trace:
        """The C's run, from the reference's and the actuator's limits.

        It ends at the first command that differs, since the plant would go another way from there.
        That is noted in `problems`, as having happened in `place`.
        """
        lowered = self._library.lowered
        cases = cases_for(self._library.lowered, loop_codes(lowered, fixed))
        edits = np.zeros((len(cases), 2), np.int64)
        if frozen_from is not None:
            edits[frozen_from : frozen_from + 1] = FREEZE, 1
        codes, port = self._host.run(np.hstack([cases, edits]))[:, 0], lowered.outputs[0]
        command = np.clip(codes * port.scale + port.offset, *limits)
        end = len(command)
        if len(wrong := np.flatnonzero(command != fixed.command)):
            first, end = wrong[0], wrong[0] + 1
            self.problems.append(
                f"{place}, the C leaves the reference at sample {first:,}, where its run ends: "
                f"its command is {command[first]:.9g} and should be {fixed.command[first]:.9g}"
            )
        kept = fixed.reference[:end], fixed.measurement[:end], fixed.output[:end], command[:end]
        return Trace(fixed.period_s, *kept)


@contextmanager
def replaying(folder: Path, library: Library) -> Iterator[Replay]:
    """Compile the C in a folder for the host."""
    job = long_run_job(job_for(folder, library.source), library, words=1)  # the command alone
    with load(job, find_target("host")) as host:
        yield Replay(host, library)
