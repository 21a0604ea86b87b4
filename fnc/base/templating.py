"""The jinja2 environment, and the filters that keep users' text harmless."""

import re
import textwrap
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from fnc.base.filenames import file_names
from fnc.base.files import DATA_ROOT

_ENDS_A_COMMENT = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=[*/])|(?<=\?)(?=\?)")
_BREAK = re.compile(r", | [-+*?:=] | && ")
_WIDTH = 90  # leaves room for an indent within 100 columns


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(**context)


def comment_text(text: str) -> str:
    """Text that cannot end a C comment, open one, form a trigraph or join lines."""
    printable = "".join(c if c.isprintable() and c != "\\" else " " for c in text)
    return _ENDS_A_COMMENT.sub(" ", " ".join(printable.split()))


def _comment(text: str) -> str:
    lines = textwrap.wrap(comment_text(text), _WIDTH, break_on_hyphens=False)
    return "/* " + "\n * ".join(lines) + " */"


def _wrapped(code: str, indent: int = 4) -> str:
    """Long lines break after the outermost comma or operator that leaves the line well filled."""
    lines = []
    while len(code) > _WIDTH and (breaks := list(_BREAK.finditer(code, _WIDTH // 3, _WIDTH))):
        cut = min(reversed(breaks), key=lambda at: _depth(code[: at.end()])).end()
        lines.append(code[:cut].rstrip())
        code = code[cut:]
    return ("\n" + " " * indent).join([*lines, code])


def _single(value: float) -> str:
    """A C constant of the nearest float. Compilers warn of one that a float cannot hold."""
    import numpy as np

    most = float(np.finfo(np.float32).max)
    text = f"{np.float32(min(max(value, -most), most))!s}F"
    return f"({text})" if text.startswith("-") else text


def _depth(code: str) -> int:
    return sum(map(code.count, "([{")) - sum(map(code.count, ")]}"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(DATA_ROOT / "templates"),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": _comment, "plain": comment_text, "wrapped": _wrapped}
    environment.filters["single"] = _single
    environment.globals["file_names"] = file_names
    return environment
