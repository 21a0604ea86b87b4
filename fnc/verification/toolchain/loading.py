"""From a job and a target to a machine that runs it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fnc.verification.toolchain.compilers import Compiler, choose_compiler
from fnc.verification.toolchain.machine import Job, Machine
from fnc.verification.toolchain.native import HostMachine
from fnc.verification.toolchain.processes import scratch_folder
from fnc.verification.toolchain.targets import Target, find_target
from fnc.verification.toolchain.tools import SIMAVR, UNICORN, Simavr, find_simavr


@contextmanager
def load(job: Job, target: Target, must_run: bool = True) -> Iterator[Machine]:
    """Compile a job once, in a scratch folder that lasts as long as the `with` block.

    Unless it `must_run`, AVR code needs no simavr: see the machine's `runs`.
    """
    program = choose_compiler(target)
    simavr = require_simulator(target, must_run)
    with scratch_folder() as folder:
        compiler = Compiler(program, target, folder)
        machine: Machine
        if target.processor.architecture == "avr":
            from fnc.verification.toolchain.avr import AvrMachine

            machine = AvrMachine(job, compiler, simavr)
        elif target.processor.architecture == "host":
            machine = HostMachine(job, compiler)
        else:
            from fnc.verification.toolchain.emulator import EmulatedMachine

            machine = EmulatedMachine(job, compiler)
        machine.flags = (*compiler.flags, job.optimise)
        yield machine


def require_simulator(target: Target, must_run: bool = True) -> Simavr | None:
    """Check that the target's code could run. For AVR, give the simavr that would run it."""
    needed_by = f"the target {target.name}"
    architecture = target.processor.architecture
    if architecture == "avr":
        choose_compiler(find_target("host"))
        if (simavr := find_simavr()) or not must_run:
            return simavr
        raise SIMAVR.missing(needed_by)
    if architecture != "host" and find_spec("unicorn") is None:
        raise UNICORN.missing(needed_by)
    return None
