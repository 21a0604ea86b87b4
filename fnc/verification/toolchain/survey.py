"""Which tools are present, and so which targets can run."""

from dataclasses import dataclass
from importlib import metadata

from fnc.base.errors import MissingToolError
from fnc.verification.toolchain import tools
from fnc.verification.toolchain.compilers import choose_compiler
from fnc.verification.toolchain.loading import require_simulator
from fnc.verification.toolchain.targets import Target, all_targets
from fnc.verification.toolchain.tools import Executable, Tool


@dataclass(frozen=True)
class ToolStatus:
    name: str
    purpose: str
    present: bool
    version: str | None
    install: dict[str, str]  # how to get it, by operating system
    targets: tuple[str, ...]  # those that it serves
    runnable: tuple[str, ...]  # those of them that can be verified now


def missing_tool(target: Target, must_run: bool = True) -> MissingToolError | None:
    """Why the target cannot run on this computer, or None if it can. `load` has `must_run`."""
    try:
        choose_compiler(target)
        require_simulator(target, must_run)
    except MissingToolError as error:
        return error
    return None


def survey_tools() -> list[ToolStatus]:
    targets = all_targets()
    runnable = {target.name for target in targets if missing_tool(target) is None}

    def status(
        tool: Tool, present: object, version: str | None, serves: list[Target]
    ) -> ToolStatus:
        names = tuple(each.name for each in serves)
        ready = tuple(name for name in names if name in runnable)
        return ToolStatus(tool.name, tool.purpose, bool(present), version, tool.ways, names, ready)

    def of_kind(*architectures: str) -> list[Target]:
        return [each for each in targets if each.processor.architecture in architectures]

    def of_compiler(tool: Tool, found: Executable | None, *kinds: str) -> ToolStatus:
        return status(tool, found, found.version if found else None, of_kind(*kinds))

    def of_program(tool: Tool, serves: list[Target]) -> ToolStatus:
        path = tools.find_program(tool)
        return status(tool, path, tools.version_of(path) if path else None, serves)

    def simulated(kind: str, program: str) -> list[Target]:
        return [t for t in of_kind(kind) if t.simulator and t.simulator.program == program]

    unicorn = next((package.version for package in metadata.distributions(name="unicorn")), None)
    simavr = tools.find_simavr()
    return [
        of_compiler(tools.ZIG, tools.find_zig(), "host", "arm", "riscv"),
        status(tools.UNICORN, unicorn, unicorn, of_kind("arm", "riscv")),
        *(of_compiler(tool, tools.find_gcc(kind), kind) for kind, tool in tools.GCC.items()),
        status(tools.SIMAVR, simavr, simavr.version if simavr else None, of_kind("avr")),
        *(
            of_program(tool, [each for each in targets if each.flash and each.flash.tool == name])
            for name, tool in tools.FLASHERS.items()
        ),
        *(of_program(tool, simulated(kind, "qemu")) for kind, tool in tools.QEMU.items()),
        status(tools.ARDUINO_CORE, tools.find_bootloaders(), None, simulated("avr", "simavr")),
        status(tools.RP2040JS, tools.find_rp2040js(), None, simulated("arm", "rp2040js")),
        *(of_program(tool, []) for tool in (tools.ARDUINO_CLI, tools.PLATFORMIO)),
    ]
