"""Running a job on this computer."""

from fnc.verification.toolchain.compilers import Compiler
from fnc.verification.toolchain.machine import Job, Machine, Words
from fnc.verification.toolchain.native import Stopped, call_native, link_native

_SECONDS_PER_CASE = 1


class HostMachine(Machine):
    def __init__(self, job: Job, compiler: Compiler) -> None:
        super().__init__(job, compiler.target)
        self.compiler = compiler.name
        library = compiler.compile_library(job.sources, job.include, job.optimise)
        harness = [compiler.compile_driver(job), compiler.compile_harness("loop", job)]
        self._library = link_native(compiler, [*library, *harness])

    def _run(self, cases: Words) -> Words:
        outputs = self._blank_outputs(cases)
        try:
            call_native(self._library, len(cases), [cases], [outputs], _SECONDS_PER_CASE)
        except Stopped as stop:
            raise self._failure(stop.cause, cases, stop.case) from None
        return outputs
