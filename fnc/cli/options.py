"""Options that several commands share, and flags that are made from a schema of options."""

from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from fnc.base.defaults import TARGET, TOLERANCE
from fnc.base.docstrings import described


def _centroid(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None or text == "exact":
        return text
    if not text.isdecimal():
        raise click.BadParameter("give 'exact' or a number of points")
    return int(text)


def _split_names(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    """For an option that may repeat, and whose values may be lists with commas."""
    return tuple(name.strip() for text in texts for name in text.split(",")) or None


def columns(flag: str, metavar: str, help: str) -> Any:
    return click.option(
        flag, metavar=metavar, multiple=True, callback=_split_names, required=True, help=help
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
rows = click.option("--rows", metavar="A:B", help="Only these rows: from 0, and without B.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def of_generation(command: Any) -> Any:
    """The options that `build` and `generate` share."""
    name = click.option("--name", metavar="NAME", help="The prefix of the C files and functions.")
    cost = click.option(
        "--max-cost", type=int, metavar="N", help="A budget of cycles on AVR, else instructions."
    )
    flash = click.option("--max-flash", type=int, metavar="BYTES", help="A budget for flash.")
    time = click.option(
        "--max-microseconds", type=float, metavar="US", help="A budget of time on a board."
    )
    prove = click.option(
        "--prove", is_flag=True, default=None, help="Hold the proved error to the tolerance too."
    )
    return target(name(tolerance(centroid(cost(time(flash(prove(command))))))))


def of_a_wired_board(command: Any) -> Any:
    """The options that `record` and `monitor` share."""
    port = click.option("--port", metavar="P", help="The board's serial port. It is never guessed.")
    board = click.option("--target", metavar="BOARD", help="To upload to. [default: the project's]")
    simulate = click.option("--simulate", is_flag=True, help="Use a simulated Uno and plant.")
    plant = click.option("--plant", metavar="FILE", help="That plant. [default: the project's]")
    length = click.option("--duration-s", type=float, metavar="SECONDS", help="Stop after so long.")
    return port(board(simulate(plant(length(command)))))


_PLAIN: dict[type, dict[str, Any]] = {
    bool: {"is_flag": True},
    int: {"type": int, "metavar": "N"},
    float: {"type": float},
    str: {"metavar": "COLUMN"},
}


class SchemaCommand(click.Command):
    """`schema` is "module:Class". It loads on first use, so that `fnc --help` needs no pydantic."""

    def __init__(self, *args: Any, schema: str, **keys: Any) -> None:
        super().__init__(*args, **keys)
        self._schema, self._own = schema, len(self.params)

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if len(self.params) == self._own:
            schema = resolve_name(self._schema)
            texts = described(schema)
            self.params += [
                _flag(name, field.annotation, field.default, texts.get(name, ""))
                for name, field in schema.model_fields.items()
            ]
        return super().get_params(ctx)


def _flag(name: str, annotation: Any, default: Any, text: str) -> click.Option:
    """A flag that is left out gives None, so that a project's value or the default applies."""
    if default not in (None, ()) and annotation is not bool:
        text += f" [default: {default}]"
    keys = _parsing(_alternatives(annotation))
    flag = f"--{name.replace('_', '-')}"
    keys = keys | {"metavar": "FORMULA"} if name == "cost" else keys
    return click.Option([flag], default=None, help=" ".join(text.split()), **keys)


def _parsing(types: list[Any]) -> dict[str, Any]:
    """How click reads a value of one of these types. The schema then checks it."""
    first = types[0]
    if get_origin(first) is Literal:
        return {"type": click.Choice(get_args(first))}
    if first == tuple[float, float]:
        return {"type": float, "nargs": 2, "metavar": "LOW HIGH"}
    if get_origin(first) is tuple:
        items = _alternatives(get_args(first)[0])
        metavar = "A,B" if str in items else "LOW:HIGH" if tuple[float, float] in items else "N,M"
        return {"multiple": True, "callback": _split_names, "metavar": metavar}
    if get_origin(types[-1]) is tuple:
        return {"callback": _one_or_each, "metavar": "N|N,M"}
    return _PLAIN[first]


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for part in get_args(annotation) for each in _alternatives(part)]
    return [] if annotation is NoneType else [annotation]


def _one_or_each(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    return text.split(",") if text and "," in text else text
