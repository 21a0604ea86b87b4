"""Options that several commands share."""

from typing import Any

import click

from fnc.base.defaults import TARGET, TOLERANCE


def _centroid(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "exact":
        return text
    if not text.isdecimal():
        raise click.BadParameter("give 'exact' or a number of points")
    return int(text)


def split_names(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """For an option that may repeat, and whose values may be lists with commas."""
    return tuple(name.strip() for text in texts for name in text.split(",")) or None


def columns(flag: str, metavar: str, help: str) -> Any:
    return click.option(
        flag, metavar=metavar, multiple=True, callback=split_names, required=True, help=help
    )


centroid = click.option(
    "--centroid",
    metavar="exact|N",
    callback=_centroid,
    help="How a Mamdani output is sampled. [default: as its own tool does]",
)
tolerance = click.option(
    "--tolerance",
    type=float,
    metavar="PERCENT",
    help=f"The error allowed in each output. [default: {TOLERANCE}]",
)
target = click.option("--target", metavar="T", help=f"See 'fnc targets'. [default: {TARGET}]")
max_cost = click.option(
    "--max-cost",
    type=int,
    metavar="N",
    help="A budget of cycles on AVR, else instructions.",
)
max_flash = click.option("--max-flash", type=int, metavar="BYTES", help="A budget for flash.")
name = click.option("--name", metavar="NAME", help="The prefix of the C files and functions.")
rows = click.option("--rows", metavar="A:B", help="Only these rows: from 0, and without B.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
