"""Flags made from a schema of options: its fields, their types, defaults and texts."""

from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click

from fnc.base.docstrings import described
from fnc.cli.options import split_names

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
    return click.Option([flag], default=None, help=" ".join(text.split()), **keys)


def _parsing(types: list[Any]) -> dict[str, Any]:
    """How click reads a value of one of these types. The schema then checks it."""
    first = types[0]
    if get_origin(first) is Literal:
        return {"type": click.Choice(get_args(first))}
    if first == tuple[float, float]:
        return {"type": float, "nargs": 2, "metavar": "LOW HIGH"}
    if get_origin(first) is tuple:
        metavar = "A,B" if get_args(first)[0] is str else "N,M"
        return {"multiple": True, "callback": split_names, "metavar": metavar}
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
