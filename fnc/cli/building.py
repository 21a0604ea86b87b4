"""init, build, generate and verify."""

import json
from pathlib import Path
from typing import Any

import click

import fnc
from fnc.base.defaults import TARGET
from fnc.cli import options


@click.command()
@click.argument("folder", metavar="DIR")
def init(folder: str) -> None:
    """Write a commented project to start from."""
    for path in fnc.init(folder):
        click.echo(f"Wrote {path}")
    click.echo(f"Next: fnc build {folder}")


@click.command()
@click.argument("source")
@click.option("-o", "to", metavar="DIR", help="[default: build/ in a project, or build/NAME]")
@options.target
@options.name
@options.tolerance
@options.centroid
@options.max_cost
@options.max_flash
@options.as_json
def build(source: str, to: str | None, as_json: bool, **choices: Any) -> int:
    """Train, check, generate, verify and report.

    SOURCE is a project folder, or a .json, .fis, .fll or .fcl model.
    """
    result = fnc.build(source, to, **choices)
    return print_result(result, as_json)


@click.command()
@click.argument("model")
@click.option("-o", "to", metavar="DIR", required=True, help="The folder to write.")
@options.target
@options.name
@options.tolerance
@options.centroid
@options.max_cost
@options.max_flash
def generate(model: str, to: str, **choices: Any) -> None:
    """Write the C library of a model. Needs no compiler."""
    library = fnc.generate(model, to, **choices)
    click.echo(f"Wrote {Path(to, 'src', library.name)}.c and .h: {library.manifest.form}.")
    click.echo(f"To test them: fnc verify {to}")


@click.command()
@click.argument("folder", metavar="DIR")
@options.target
@click.option("--exhaustive", is_flag=True, help="Run every input code, up to 2^32, on the host.")
@options.as_json
def verify(folder: str, target: str | None, exhaustive: bool, as_json: bool) -> int:
    """Run a generated folder against the reference."""
    result = fnc.verify(folder, target=target or TARGET, exhaustive=exhaustive)
    return print_result(result, as_json)


def print_result(result: Any, as_json: bool) -> int:
    """Returns the exit status."""
    click.echo(json.dumps(result.as_json(), indent=2) if as_json else str(result))
    for problem in result.problems:
        click.echo(f"error: {problem}", err=True)
    return 0 if result.ok else 1


COMMANDS = (init, build, generate, verify)
