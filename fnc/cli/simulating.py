"""simulate."""

from typing import Any

import click

import fnc
from fnc.cli import options
from fnc.cli.building import print_result


@click.command()
@click.argument("source", metavar="PROJECT")
@click.option("--plant", metavar="FILE", help="An identified model, or a project with a plant.")
@options.tolerance
@options.centroid
@options.as_json
def simulate(source: str, as_json: bool, **choices: Any) -> int:
    """Run the loop: float, fixed and compiled C side by side.

    PROJECT is a project folder or, with --plant, a controller's .json file.
    """
    return print_result(fnc.simulate(source, **choices), as_json)


COMMANDS = (simulate,)
