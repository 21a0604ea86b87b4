"""train, identify and tune."""

from typing import Any

import click

import fnc
from fnc.base.text import Result, aligned
from fnc.cli import options
from fnc.cli.flags import SchemaCommand


@click.command(cls=SchemaCommand, schema="fnc.training.options:TrainOptions")
@click.argument("data")
@options.columns("--inputs", "A,B", "The input columns, by name or by number from 1.")
@options.columns("--output", "A,B", "The output column, or several.")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The model to write.")
@click.option("--check", metavar="DATA", help="Checking data, which chooses structure and epoch.")
@options.rows
def train(data: str, to: str, **choices: Any) -> None:
    """Fit a static map to a table. It chooses whatever you leave out."""
    _print(fnc.train(data, to=to, **choices), to)


@click.command(cls=SchemaCommand, schema="fnc.training.identification.options:IdentifyOptions")
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@options.columns("--input", "U,V", "The plant's inputs, by name or by number from 1.")
@click.option("--output", metavar="Y", required=True, help="The plant's output.")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The model to write.")
@click.option("--check", metavar="LOG", multiple=True, help="A log that chooses the structure.")
@options.rows
def identify(logs: tuple[str, ...], to: str, check: tuple[str, ...], **choices: Any) -> None:
    """Fit a dynamic model to a plant's logs. It chooses whatever you leave out."""
    _print(fnc.identify(logs, to=to, check=check or None, **choices), to)


@click.command(cls=SchemaCommand, schema="fnc.training.tuning.options:TuneOptions")
@click.argument("plant")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The controller to write.")
def tune(plant: str, to: str, **choices: Any) -> None:
    """Learn a controller for a plant, and compare it with the best PID.

    PLANT is an identified model, or a TOML file or project folder with [plant] or [identify].
    """
    _print(fnc.tune(plant, to=to, **choices), to)


def _print(result: Result, written: str) -> None:
    click.echo(aligned([*result.lines(), ("Written", written)]))


COMMANDS = (train, identify, tune)
