"""Recording an experiment on a board, and watching a controller run on one."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from math import inf
from pathlib import Path
from typing import Any

from fnc.api.sources import Place, find_plant
from fnc.base.errors import InputError, MissingToolError, prefixed
from fnc.base.notes import tell
from fnc.base.progress import is_showing
from fnc.base.schema import checked, listed, stated
from fnc.commissioning.boards import check_place, connected
from fnc.commissioning.logs import require_new
from fnc.commissioning.monitoring import Monitor, Monitoring, Orders
from fnc.commissioning.recorder import recorder_of, save_sketch
from fnc.commissioning.recording import ClosedLoop, Experiment, OpenLoop, Recording
from fnc.commissioning.running import read_built
from fnc.plants import Plant
from fnc.project import Project, read_project
from fnc.verification.deployment.sketches import can_build, sketch_board

_BY_HAND = "upload it from the Arduino IDE, and then give --no-flash"


def record(
    project: Place,
    *,
    to: Place | None = None,
    port: str | None = None,
    target: str | None = None,
    flash: bool = True,
    dry_run: bool = False,
    closed_loop: bool = False,
    simulate: bool = False,
    plant: Any = None,
    duration_s: float | None = None,
    seed: int | None = None,
) -> Recording:
    """Run an experiment on a board, within the project's [record] limits, and save its log.

    This drives real actuators, and replaces the board's program. Ctrl-C keeps what was logged.

    Args:
        project: Its folder. [signals] has the wiring.
        to: The new .csv file. By default the log that [identify] names, or log.csv in the project.
        port: The board's serial port. It is never guessed.
        target: The board, as `fnc.deploy` names one. By default the project's.
        flash: If false, the board must already hold this project's recorder.
        dry_run: Only write the recorder's sketch, into the project's Record/.
        closed_loop: Move the references of the project's built controller, which the board runs.
        simulate: Use a simulated Uno, wired to a simulated plant.
        plant: That plant, as `fnc.simulate` takes one. By default the project's.
        duration_s: In seconds. By default, until the log is good enough.
        seed: Of the random moves.
    """
    found = read_project(project)
    with checked("record"):
        keys = found.content.record.replace(**stated({"duration_s": duration_s, "seed": seed}))
    if dry_run and (closed_loop or simulate):
        raise InputError(
            "--dry-run only writes the recorder: leave out --closed-loop and --simulate"
        )
    if plant is not None and not simulate:
        raise InputError("--plant is for --simulate")
    experiment: Experiment
    if closed_loop:
        built = read_built(found.file)
        with prefixed(found.file):
            sketch, experiment = built.sketch, ClosedLoop(built, keys)
    else:
        known = found.content.plant
        if not (period := keys.period_s or (known and known.period_s)):
            raise InputError(f"{found.file}: record.period_s: give the controller's sample period")
        with checked(f"{found.file}: record"):
            keys = keys.replace(period_s=round(period, 6))
        recorder = recorder_of(found, round(period, 6))
        sketch, experiment = recorder.sketch, OpenLoop(recorder, keys)
    if dry_run:
        return Recording(summary=(("Written", f"{save_sketch(sketch, found.folder)}: {_BY_HAND}"),))
    check_place(port, simulate)
    require_new(log := Path(to) if to else _usual_log(found))
    board = None
    if port and flash and not closed_loop:
        if not (board := target or found.build.target):
            raise InputError("give the board as --target, or as target under [build]")
        if not can_build(sketch_board(board)):
            raise MissingToolError(
                f"found no arduino-cli or PlatformIO that could build for '{board}' (see 'fnc "
                f"doctor'). The sketch is {save_sketch(sketch, found.folder)}: {_BY_HAND}"
            )
    place = port or _simulated_plant(plant, found.file, sketch.period_s)
    with connected(sketch, place, board) as line:
        result = experiment.run(line, log)
    tell(result.notes)
    return result


def _usual_log(project: Project) -> Path:
    named = project.content.identify.log if project.content.identify else ("log.csv",)
    paths = [project.folder / name for name in named]
    return next((path for path in paths if not path.exists()), paths[0])


def _simulated_plant(given: Any, project: Path | None, period: float) -> Plant:
    if given is None and project:
        content = read_project(project).content
        has_logs = content.identify and all(
            (project.parent / f).exists() for f in content.identify.log
        )
        given = project if content.plant or has_logs else None
    if given is None:
        raise InputError(
            "--simulate needs a plant to wire the board to: a [plant] table, or --plant"
        )
    plant = find_plant(given).plant
    if abs(plant.period / period - 1) <= 1e-3 or plant.is_continuous:
        with checked("plant"):
            return plant.replace(period_s=period) if plant.is_continuous else plant
    raise InputError(f"the board's period is {period:g} s, but the plant's is {plant.period:g} s")


def monitor(
    source: Place,
    *,
    to: Place | None = None,
    port: str | None = None,
    upload: bool = False,
    target: str | None = None,
    simulate: bool = False,
    plant: Any = None,
    do: str | Sequence[str] = (),
    duration_s: float | None = None,
    speed: float | None = None,
    window: bool | None = None,
) -> Monitoring:
    """Watch a controller that runs on a board, set its references and knobs, and save a log.

    The controller carries on when this ends.

    Args:
        source: A project that has been built, or a generated folder.
        to: A new .csv file for the log.
        port: The board's serial port. It is never guessed.
        upload: First replace the board's program with the folder's control sketch.
        target: The board to upload to, as `fnc.deploy` names one. By default the build's.
        simulate: Use a simulated Uno, wired to a simulated plant.
        plant: That plant, as `fnc.simulate` takes one. By default the project's.
        do: Orders, such as "reference=60", or with their time in seconds, "300: gain=1.5".
        duration_s: In seconds. By default, until the order quit, or Ctrl-C.
        speed: How many times faster than life a simulation may run. By default 1; or with a
            duration and no window, as fast as it can.
        window: Whether to plot in a window. By default, if there is a display and no duration.
    """
    built = read_built(Path(source), to_upload=upload)
    check_place(port, simulate)
    if not simulate and (plant is not None or speed is not None):
        raise InputError("--plant and --speed are for --simulate")
    if (upload and simulate) or (target and not upload):
        raise InputError("--upload needs a --port, and --target is for --upload")
    if not all(0 < x < inf for x in (duration_s, speed) if x is not None):
        raise InputError("--duration-s and --speed must be above 0")
    orders = Orders(built, simulate)
    script = [orders.parsed(text) for text in listed(do)]
    for order in (each for each in script if each.at_s > (duration_s or inf)):
        raise InputError(f"'{order.name}' is due at {order.at_s:g} s, after the run has ended")
    if to:
        require_new(Path(to))
    from fnc.commissioning import views  # matplotlib is slow to import

    if window and not views.has_display():
        raise InputError("there is no display for a window, or Python has no Tk or Qt")
    window = window or (window is None and not duration_s and views.has_display())
    ends_itself = duration_s or any(order.name == "quit" for order in script)
    if simulate and not speed and (window or not ends_itself):
        speed = 1.0
    place = port or _simulated_plant(plant, built.project, built.sketch.period_s)
    board = (target or built.manifest.target) if upload else None
    with ExitStack() as stack:
        line = stack.enter_context(connected(built.sketch, place, board))
        watching = Monitor(built, orders, line, Path(to) if to else None)
        show: Callable[[Monitor], None] = views.StatusLines() if is_showing() else lambda _: None
        if window:
            show = plots = views.Window(watching)
            stack.callback(plots.close)
        if is_showing() and sys.stdin and (sys.stdin.isatty() or not ends_itself):
            views.listen_to_terminal(watching)
        return watching.run(script, duration_s, speed, show)
