"""A model as a notebook shows it."""

from fnc.base.templating import render
from fnc.models.kinds import Model
from fnc.plots.canvas import shortened
from fnc.plots.diagrams import drawing
from fnc.report.pictures import model_items, picture
from fnc.report.tables import bounded


def model_html(model: Model) -> str:
    rows = (
        (signal.name, side, f"{signal.range[0]:g} to {signal.range[1]:g} {signal.unit}")
        for side, signals in (("input", model.inputs), ("output", model.outputs))
        for signal in signals
    )
    signals = bounded(f"{shortened(model.name)} ({model.kind})", ("Signal", "", "Range"), rows)
    wiring = [picture(*drawing(model))] if model.is_dynamic else []
    return render("report/notebook.html.j2", items=[signals, *wiring, *model_items(model)])
