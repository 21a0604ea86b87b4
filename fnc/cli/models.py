"""eval, check and export."""

import csv
import sys
from typing import Any

import click

import fnc
from fnc.cli import options


@click.command("eval")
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
    writer.writerow(_as_text(output.name) for output in resolved.model.outputs)
    writer.writerows(values.tolist())


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


@click.command()
@click.argument("model")
def check(model: str) -> None:
    """Find design faults, each with an input that shows it."""
    from fnc.api.sources import resolve

    resolved = resolve(model)
    found = fnc.check(resolved)
    for finding in found:
        click.echo(finding.text(resolved.model), err=True)
    click.echo(f"{model}: {len(found) or 'no'} {'finding' if len(found) == 1 else 'findings'}")


@click.command()
@click.argument("model")
@click.option("-o", "to", metavar="FILE", required=True, help="A .fis, .fll, .fcl or .json file.")
def export(model: str, to: str) -> None:
    """Write a model for MATLAB, Octave or fuzzylite."""
    fnc.export(model, to)
    click.echo(f"Wrote {to}")


COMMANDS = (evaluate, check, export)
