"""The base of everything that is saved or read as JSON or TOML."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from fnc.base.errors import InputError


class Schema(BaseModel):
    """An immutable record that refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        return type(self)(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )

    def _repr_html_(self) -> str | None:
        """Notebooks call this. The report is far above this module, so it is found by name."""
        return import_module("fnc.report.notebook").model_html(self)


@contextmanager
def checked(place: object) -> Iterator[None]:
    """Turn a failed schema check into an error that names `place`, the key and the cause."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        parts = (str(place), key.lstrip("."), cause)
        raise InputError(": ".join(part for part in parts if part)) from None
