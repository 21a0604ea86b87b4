"""The files of a generated library. The same model and options always give the same bytes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.base.defaults import TOLERANCE
from fnc.base.errors import InputError
from fnc.base.filenames import file_names
from fnc.base.names import identifier
from fnc.base.templating import render
from fnc.base.text import Result
from fnc.base.version import __version__
from fnc.compiler.accuracy.audit import Accuracy
from fnc.compiler.accuracy.forms import Form, usual_form
from fnc.compiler.accuracy.vectors import to_codes
from fnc.compiler.emit.source import Source
from fnc.compiler.ir.proof import Proof
from fnc.compiler.ir.storage import encode
from fnc.compiler.library.ecosystems import arduino_zip, ecosystem_files
from fnc.compiler.library.knobs import knob_views, model_hash
from fnc.compiler.library.manifest import C_NAME, Budget, Manifest
from fnc.compiler.library.plans import StoredPlan
from fnc.compiler.lower.interface import Lowered
from fnc.compiler.ports import Port
from fnc.formats import to_text
from fnc.models.kinds import Model

MODEL_FILE = "reference/model.json"
PROGRAM_FILE = "reference/program.json"
PLAN_FILE = "reference/plan.json"
DATA_FILE = "reference/data.json"
_MOST_DATA = 5000  # rows kept as test vectors
# A header of one of these names would hide the system's own, Arduino's, or the test harness's.
_TAKEN_HEADERS = """
    arduino assert complex ctype errno features fenv float harness inttypes limits locale math new
    setjmp signal stdarg stdbool stddef stdint stdio stdlib string time wchar
    binary client print server stream udp
"""


@dataclass(frozen=True)
class Library:
    """A model with its proved program: what a generated folder holds."""

    manifest: Manifest
    model: Model
    lowered: Lowered
    proof: Proof
    data: Ints  # input codes of the rows that the model was fitted to or tested on
    accuracy: Accuracy | None = None  # of the reference; a folder that is read has none
    plan: StoredPlan | None = None  # likewise
    wiring: str | None = None  # the text of the user's wiring.h

    @property
    def name(self) -> str:
        return self.manifest.name

    @cached_property
    def source(self) -> Source:
        return Source(self.lowered.program, self.proof, self.name)


def c_name(name: str) -> str:
    """A library's name, from that of a file or a model."""
    text = identifier(name, "controller")
    return f"{text}_controller" if text in _TAKEN_HEADERS.split() else text


def checked_name(name: str) -> str:
    if not re.fullmatch(C_NAME, name) or name.lower() in _TAKEN_HEADERS.split():
        raise InputError(f"'{name}' cannot name a C library; '{c_name(name)}' would do")
    return name


def make_library(
    model: Model,
    name: str,
    target: str,
    tolerance: float,
    data: Floats | None = None,
    form: Form | None = None,
) -> Library:
    """`tolerance` is in percent."""
    form = form or usual_form(
        model, tolerance / 100, lambda each: data_codes(each.sized.lowered.inputs, data)
    )
    sized = form.sized
    manifest = Manifest(
        generator=f"fnc {__version__}",
        name=name,
        target=target,
        tolerance_percent=tolerance,
        form=form.description,
        period_s=model.period_s,
        inputs=sized.lowered.inputs,
        outputs=sized.lowered.outputs,
    )
    codes = data_codes(manifest.inputs, data)
    plan = StoredPlan.of(sized.plan, model, form.model)
    return Library(manifest, model, sized.lowered, sized.proof, codes, form.accuracy, plan)


def data_codes(ports: Sequence[Port], data: Floats | None) -> Ints:
    """The rows that are kept as test vectors."""
    rows = np.empty((0, len(ports))) if data is None else data[:: 1 + len(data) // _MOST_DATA]
    return to_codes(ports, rows)


def library_files(library: Library, measured: Result | None = None) -> dict[str, str | bytes]:
    """Everything but the manifest, by path. The README shows `measured`, a verification."""
    manifest, name = library.manifest, library.name
    command = f"fnc generate {MODEL_FILE} -o . --name {name}"
    if manifest.tolerance_percent != TOLERANCE:
        command += f" --tolerance {manifest.tolerance_percent!r}"
    if manifest.prove:
        command += " --prove"
    for option, limit in manifest.budget.model_dump(exclude_none=True).items():
        command += f" --{option.replace('_', '-')} {limit}"
    if manifest.budget != Budget():
        command += f" --target {manifest.target}"
    context = {
        "name": name,
        "manifest": manifest,
        "version": __version__,
        "command": command,
        "source": library.source,
        "knobs": knob_views(library.model, library.source),
        "model_hash": model_hash(library.model),
        "period_us": round(manifest.period_s * 1e6) if manifest.period_s else None,
    }
    names = file_names(name)
    files = {
        f"src/{names.header}": render("controller/header.h.j2", **context),
        f"src/{names.source}": render("controller/source.c.j2", **context),
        MODEL_FILE: to_text(library.model, ".json"),
        PROGRAM_FILE: _compact(encode(library.lowered.program)),
    }
    if library.plan:
        files[PLAN_FILE] = library.plan.model_dump_json() + "\n"
    if len(library.data):
        files[DATA_FILE] = _compact(library.data.tolist())
    files |= ecosystem_files(manifest, library.model, library.lowered, measured, library.wiring)
    return {**files, f"{names.arduino}.zip": arduino_zip(names.arduino, files)}


def _compact(content: object) -> str:
    return json.dumps(content, separators=(",", ":")) + "\n"
