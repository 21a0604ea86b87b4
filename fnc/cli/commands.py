"""The commands. Each reads its flags, calls the function of its name, and prints the result."""

import csv
import json
import sys
from pathlib import Path
from typing import Any

import click

import fnc
from fnc.base.defaults import LEVELS, OPTIMISE, TARGET
from fnc.base.text import Result, aligned, as_cell
from fnc.base.version import __version__
from fnc.cli import options
from fnc.cli.options import SchemaCommand


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="fnc")
def cli() -> None:
    """Train or import a fuzzy-neural controller, and get verified fixed-point C.

    Exit status: 0 done, 1 verification failed, 2 bad input, 3 a tool is missing.
    """


@cli.command()
@click.argument("folder", metavar="DIR")
def init(folder: str) -> None:
    """Write a commented project to start from."""
    for path in fnc.init(folder):
        click.echo(f"Wrote {path}")
    click.echo(f"Next: fnc build {folder}")


@cli.command()
@click.argument("source")
@click.option("-o", "to", metavar="DIR", help="[default: build/ in a project, or build/NAME]")
@options.of_generation
@options.as_json
def build(source: str, to: str | None, as_json: bool, **choices: Any) -> int:
    """Train, check, generate, verify and report.

    SOURCE is a project folder, or a .json, .fis, .fll or .fcl model.
    """
    return _print_verdict(fnc.build(source, to, **choices), as_json)


@cli.command()
@click.argument("model")
@click.option("-o", "to", metavar="DIR", required=True, help="The folder to write.")
@options.of_generation
def generate(model: str, to: str, **choices: Any) -> None:
    """Write the C library of a model. Needs no compiler."""
    library = fnc.generate(model, to, **choices)
    click.echo(f"Wrote {Path(to, 'src', library.name)}.c and .h: {library.manifest.form}.")
    click.echo(f"To test them: fnc verify {to}")


@cli.command()
@click.argument("folder", metavar="DIR")
@options.target
@click.option("--exhaustive", is_flag=True, help="Run every input code, up to 2^32, on the host.")
@click.option(
    "--optimise",
    type=click.Choice(LEVELS),
    default=OPTIMISE,
    show_default=True,
    help="The compiler's level.",
)
@options.as_json
def verify(folder: str, target: str | None, exhaustive: bool, optimise: str, as_json: bool) -> int:
    """Run a generated folder against the reference."""
    result = fnc.verify(folder, target=target or TARGET, exhaustive=exhaustive, optimise=optimise)
    return _print_verdict(result, as_json)


def _print_verdict(result: Any, as_json: bool) -> int:
    """Returns the exit status."""
    click.echo(json.dumps(result.as_json(), indent=2) if as_json else str(result))
    for problem in result.problems:
        click.echo(f"error: {problem}", err=True)
    return 0 if result.ok else 1


@cli.command()
@click.argument("folder", metavar="DIR")
@click.option("--target", metavar="BOARD", required=True, help="See 'fnc targets', or below.")
@click.option("--port", metavar="P", help="The serial port, or a Pico's drive. Never guessed.")
@click.option("--dry-run", is_flag=True, help="Build, print the flash command, touch no device.")
@click.option("--simulate", is_flag=True, help="Rehearse on a simulated board.")
@click.option("--no-flash", is_flag=True, help="Test the firmware that the board already holds.")
@click.option("--probe", metavar="SERIAL", help="The debug probe, if the port is not its own.")
@click.option("--vectors", type=int, default=1000, show_default=True, help="How many to run.")
@click.option("--plant", metavar="PROJECT", help="Also close the loop around this simulated plant.")
@options.as_json
def deploy(folder: str, no_flash: bool, as_json: bool, **choices: Any) -> int:
    """Flash test firmware, and verify it on the chip.

    This replaces the board's program with the test firmware. For any other board with an Arduino
    core, BOARD is its name in arduino-cli (esp32:esp32:esp32), its ID in PlatformIO
    (platformio:esp32dev), or 'arduino' for a sketch that you upload yourself.
    """
    return _print_verdict(fnc.deploy(folder, flash=not no_flash, **choices), as_json)


@cli.command()
@click.argument("project")
@click.option("-o", "to", metavar="LOG.csv", help="[default: the log that [identify] names]")
@options.of_a_wired_board
@click.option("--no-flash", is_flag=True, help="Use the recorder that the board already holds.")
@click.option("--dry-run", is_flag=True, help="Only write the recorder's sketch.")
@click.option("--closed-loop", is_flag=True, help="Move the running controller's references.")
@click.option("--seed", type=int, metavar="N", help="Of the random moves.")
def record(project: str, no_flash: bool, **choices: Any) -> int:
    """Run an experiment on a board, and save its log.

    This drives real actuators, within the limits under [record], and replaces the board's program.
    It ends when the log is good enough. Ctrl-C keeps what was logged.
    """
    return _print_run(fnc.record(project, flash=not no_flash, **choices))


@cli.command()
@click.argument("source", metavar="PROJECT")
@click.option("-o", "to", metavar="LOG.csv", help="Save every sample.")
@options.of_a_wired_board
@click.option("--upload", is_flag=True, help="First put the control sketch on the board.")
@click.option("--do", metavar="ORDER", multiple=True, help="Such as reference=60, or '300: save'.")
@click.option("--speed", type=float, metavar="TIMES", help="Of a simulation, against real time.")
@click.option("--window/--no-window", default=None, help="[default: a window, with no duration]")
def monitor(source: str, **choices: Any) -> int:
    """Watch a running controller, and trim it.

    PROJECT has been built, or is a generated folder. Type orders as it runs: NAME=VALUE for a
    reference or a knob; halt and run; save (in the board's EEPROM); keep (in fnc.toml); quit. A
    simulated board also takes pull and stick (its sensors), cut (the link), mend and reset.
    """
    return _print_run(fnc.monitor(source, **choices))


def _print_run(result: Any) -> int:
    status = _print_verdict(result, as_json=False)
    if result.interrupted:
        raise KeyboardInterrupt
    return status


@cli.command(cls=SchemaCommand, schema="fnc.training.options:TrainOptions")
@click.argument("data")
@options.columns("--inputs", "A,B", "The input columns, by name or by number from 1.")
@options.columns("--output", "A,B", "The output column, or several.")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The model to write.")
@click.option("--check", metavar="DATA", help="Checking data, which chooses structure and epoch.")
@options.rows
def train(data: str, to: str, **choices: Any) -> None:
    """Fit a static map to a table. It chooses whatever you leave out."""
    _print_learned(fnc.train(data, to=to, **choices), to)


@cli.command(cls=SchemaCommand, schema="fnc.training.identification.options:IdentifyOptions")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@options.columns("--input", "U,V", "The plant's inputs, by name or by number from 1.")
@options.columns("--output", "Y,Z", "The plant's output, or several.")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The model to write.")
@click.option("--check", metavar="LOG", multiple=True, help="A log that chooses the structure.")
@click.option("--report", metavar="FILE.html", help="Also write a report, with plots.")
@options.rows
def identify(logs: tuple[str, ...], to: str, check: tuple[str, ...], **choices: Any) -> None:
    """Fit a dynamic model to a plant's logs. It chooses whatever you leave out."""
    _print_learned(fnc.identify(logs, to=to, check=check or None, **choices), to)


@cli.command(cls=SchemaCommand, schema="fnc.training.tuning.options:TuneOptions")
@click.argument("plant")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The controller to write.")
@click.option("--controller", metavar="FILE", help="A controller to train as it is wired.")
def tune(plant: str, to: str, **choices: Any) -> None:
    """Learn a controller for a plant, and compare it with the best PID.

    PLANT is an identified model, or a TOML file or project folder with [plant] or [identify].
    """
    _print_learned(fnc.tune(plant, to=to, **choices), to)


def _print_learned(result: Result, written: str) -> None:
    click.echo(aligned([*result.lines(), ("Written", written)]))


@cli.command("eval")
@click.argument("model")
@click.argument("points")
@click.option("--fixed", is_flag=True, help="The values that the generated C gives.")
@click.option("--free-run", is_flag=True, help="Feed an identified plant its own outputs.")
@click.option("--explain", is_flag=True, help="Follow each point through grades and rules.")
@options.centroid
@options.tolerance
@options.rows
def evaluate(
    model: str, points: str, fixed: bool, free_run: bool, explain: bool, **choices: Any
) -> None:
    """Print a model's outputs at some points, as CSV."""
    from fnc.api.sources import resolve

    resolved = resolve(model)
    if explain and free_run:
        raise click.UsageError("give either --explain or --free-run")
    if explain:
        click.echo(fnc.explain(resolved, points, **choices))
        return
    values = fnc.eval(resolved, points, fixed=fixed, free_run=free_run, **choices)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(as_cell(output.name) for output in resolved.model.outputs)
    writer.writerows(values.tolist())


@cli.command()
@click.argument("model")
def check(model: str) -> None:
    """Find design faults, each with an input that shows it."""
    from fnc.api.sources import resolve

    resolved = resolve(model)
    found = fnc.check(resolved)
    for finding in found:
        click.echo(finding.text(resolved.model), err=True)
    click.echo(f"{model}: {len(found) or 'no'} {'finding' if len(found) == 1 else 'findings'}")


@cli.command()
@click.argument("model")
@click.option("-o", "to", metavar="FILE", required=True, help="A .fis, .fll, .fcl or .json file.")
def export(model: str, to: str) -> None:
    """Write a model for MATLAB, Octave or fuzzylite."""
    fnc.export(model, to)
    click.echo(f"Wrote {to}")


@cli.command()
@click.argument("source", metavar="PROJECT")
@click.option("--plant", metavar="FILE", help="An identified model, or a project with a plant.")
@options.tolerance
@options.centroid
@options.as_json
def simulate(source: str, as_json: bool, **choices: Any) -> int:
    """Run the loop: float, fixed and compiled C side by side.

    PROJECT is a project folder or, with --plant, a controller's .json file.
    """
    return _print_verdict(fnc.simulate(source, **choices), as_json)


@cli.command()
def targets() -> None:
    """List the cores and boards."""
    for target in fnc.targets():
        click.echo(f"{target.name:<15}{target.description}")


@cli.command()
def doctor() -> None:
    """Show which tools are present, and how to get the rest."""
    tools = fnc.doctor()
    for tool in tools:
        state = (tool.version or "present") if tool.present else "missing"
        click.echo(f"{tool.name:<26}{state:<12}{tool.purpose}")
        if not tool.present:
            for system, command in tool.install.items():
                click.echo(f"    {system}: {command}")
    ready = sorted({name for tool in tools for name in tool.runnable})
    click.echo(f"Targets that can be verified here: {', '.join(ready) or 'none'}")
