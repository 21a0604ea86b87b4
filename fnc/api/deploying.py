"""Putting a generated folder on a board, and testing it there."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fnc.api.sources import Place, find_plant
from fnc.base.errors import InputError
from fnc.loop.controllers import require_loop
from fnc.loop.defaults import default_scenarios
from fnc.models.kinds import Model
from fnc.plants import Plant, Scenario
from fnc.plants.connection import connect
from fnc.verification.deployment.bench import BaseBench, Bench
from fnc.verification.deployment.checking import ChipCheck
from fnc.verification.deployment.ports import device_of, known_ports
from fnc.verification.deployment.result import Deployment
from fnc.verification.deployment.sketch_bench import SketchBench
from fnc.verification.deployment.sketches import sketch_board
from fnc.verification.toolchain import find_target
from fnc.verification.toolchain.targets import is_sketch_name

MOST_VECTORS = 1_000_000


def deploy(
    folder: Place,
    *,
    target: str,
    port: str | None = None,
    dry_run: bool = False,
    simulate: bool = False,
    flash: bool = True,
    probe: str | None = None,
    vectors: int = 1000,
    plant: Any = None,
    scenarios: Mapping[str, Scenario] | None = None,
) -> Deployment:
    """Build test firmware, flash it, and compare the chip's results with the reference's.

    This replaces the board's program.

    Args:
        folder: As `generate` or `build` wrote it.
        target: A board from `fnc.targets`. For a sketch on any other: its name in arduino-cli,
            such as "esp32:esp32:esp32"; "platformio:ID"; or "arduino", to upload it by hand.
        port: The board's serial port, or to flash a Pico its drive. It is never guessed.
        dry_run: Only build, and give the flash command.
        simulate: Rehearse on a simulated board.
        flash: If false, the board must already hold this folder's test firmware.
        probe: The debug probe's serial number, if the port is not its own.
        vectors: How many inputs to run on the chip.
        plant: A plant, as `fnc.simulate` takes one, that the chip then controls over the link.
        scenarios: The runs on that plant, by name. By default its project's, or a staircase.
    """
    if not 1 <= vectors <= MOST_VECTORS:
        raise InputError(f"--vectors is {vectors:,}, but it must be from 1 to {MOST_VECTORS:,}")
    if dry_run and (simulate or not flash):
        raise InputError("--dry-run only builds: it does not go with --simulate or --no-flash")
    if scenarios and plant is None:
        raise InputError("scenarios need a plant to run on")
    bench: BaseBench
    if is_sketch_name(str(target)):
        bench = SketchBench(Path(folder), sketch_board(target), simulate)
    else:
        bench = Bench(Path(folder), find_target(target), simulate)
    port = device_of(port) if port else None
    if not dry_run:
        _check_place(port, simulate, flash)
    loop = None if plant is None else _loop(bench.library.model, plant, scenarios)
    found = bench.prepared() if flash else {}
    if dry_run:
        found |= bench.dry_run(port, probe)
    else:
        with bench.connected(port, probe, flash) as link:
            check = ChipCheck(bench, link)
            check.run_vectors(vectors)
            if loop:
                check.close_loops(*loop)
            found |= check.findings()
    model_hash = f"{bench.layout.model:08x}"
    return Deployment(bench.library.name, bench.name, model_hash, simulate, **found)


def _loop(
    model: Model, given: Any, scenarios: Mapping[str, Scenario] | None
) -> tuple[Plant, Mapping[str, Scenario]]:
    controller = require_loop(model)
    found = find_plant(given)
    connect(controller, found.plant)
    return found.plant, scenarios or found.scenarios or default_scenarios(controller, found.plant)


def _check_place(port: str | None, simulate: bool, flash: bool) -> None:
    if simulate and (port or not flash):
        raise InputError("--simulate starts its own blank board: leave out --port and --no-flash")
    if not simulate and not port:
        raise InputError(
            "give the board's --port, which fnc never guesses; or use --simulate or --dry-run. "
            + known_ports()
        )
