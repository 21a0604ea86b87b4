"""The report on an identified plant."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib

from fnc import plots
from fnc.base.errors import InputError
from fnc.base.files import require_creatable
from fnc.base.templating import render
from fnc.base.version import __version__
from fnc.plots import identified
from fnc.plots.canvas import shortened
from fnc.report.pictures import Item, first_outputs, picture
from fnc.training.identification.result import Identification

_MARK = b'<meta name="generator" content="fnc identify'


def require_report_file(path: Path) -> None:
    """Raises unless the report may be written there: a check to make before long work."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is a web page, so its name must end in .html")
    require_creatable(path)
    if path.exists():
        try:
            with path.open("rb") as file:
                is_ours = _MARK in file.read(1000)
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}") from None
        if not is_ours:
            raise InputError(f"{path}: fnc identify did not write this file, so it stays as it is")


def identification_page(result: Identification) -> str:
    """A whole page, which needs no other file."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # the user's own style must not change the page
        items = list(identification_items(result))
    return render(
        "report/identified.html.j2",
        name=shortened(result.model.name, 80),
        version=__version__,
        poor=result.poor,
        lines=[(label, shortened(text, 600)) for label, text in result.lines()],
        notes=[shortened(note, 600) for note in result.notes],
        items=items,
    )


def identification_items(result: Identification) -> Iterator[Item]:
    """Of the longest training log, and the longest checking log if there is one."""
    model, log = result.model, max(result.logs, key=len)
    count, is_free = len(model.inputs), not any(e.logged.horizon for e in model.equations)
    which = f" This is the longest of {len(result.logs)} logs or parts." * bool(result.logs[1:])
    way = (
        "The model is fed only the inputs, after the first few outputs."
        if is_free
        else "A free run means nothing for this plant, so each output is predicted one step ahead."
    )
    more = which + first_outputs(model)
    yield picture(
        plots.fit(model, (log[:, :count], log[:, count:])),
        f"The model against its log. {way}{more}",
    )
    yield picture(identified.inputs(model, log), "The inputs in that log.")
    if result.checking_logs:
        check = max(result.checking_logs, key=len)
        figure = plots.fit(model, (check[:, :count], check[:, count:]))
        figure.axes[0].get_legend().get_texts()[0].set_text("checking")  # type: ignore[union-attr]
        yield picture(figure, "The model against a checking log, which helped to choose it.")
    if result.behaviours:
        caption = "The step response: a small step of one input, scaled to a step of 1."
        yield picture(identified.steps(model, result.behaviours), caption)
    errors = log[:, count:] - model.follow(log, is_free)
    caption = (
        "The residuals: the log less the model. If they correlate with an earlier input, the model "
        "misses part of its effect, or else a controller was answering a disturbance."
    )
    yield picture(identified.residuals(model, log, errors), caption)
