"""identify."""

from typing import Any

import click

import fnc
from fnc.cli import options


def _listed(flag: str, metavar: str, help: str, required: bool = False) -> Any:
    return click.option(
        flag,
        metavar=metavar,
        multiple=True,
        callback=options.split_names,
        required=required,
        help=help,
    )


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@_listed("--input", "U,V", "The plant's inputs, by name or by number from 1.", required=True)
@click.option("--output", metavar="Y", required=True, help="The plant's output.")
@click.option("-o", "to", metavar="MODEL.json", required=True, help="The model to write.")
@click.option("--check", metavar="LOG", multiple=True, help="A log that chooses the structure.")
@options.rows
@click.option("--period", type=float, metavar="S", help="Seconds from one row to the next.")
@click.option("--time", metavar="COLUMN", help="Time stamps, which give the period.")
@_listed("--delay", "N,M", "The lag at which each input first acts.")
@_listed("--input-lags", "N,M", "How many lags of each input, from its delay on.")
@click.option("--output-lags", type=int, metavar="N", help="How many past outputs.")
@click.option("--rules", type=int, metavar="N", help="So many rules. 1 is a linear model.")
@click.option("--rules-on", metavar="COLUMN", help="The input or output that the rules test.")
@click.option("--ridge", type=float, help="How strongly rules are drawn toward one linear model.")
@click.option("--one-step", is_flag=True, help="Train and choose on the one-step error.")
def identify(logs: tuple[str, ...], check: tuple[str, ...], **choices: Any) -> None:
    """Fit a dynamic model to a plant's logs. It chooses whatever you leave out."""
    from fnc.report.lines import aligned

    result = fnc.identify(logs, check=check or None, **choices)
    click.echo(aligned([*result.lines(), ("Written", choices["to"])]))


COMMANDS = (identify,)
