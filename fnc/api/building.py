"""Generating C, verifying it, and the two together."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from fnc.api.sources import Centroid, ModelLike, Place, Resolved, resolve
from fnc.base.defaults import LEVELS, OPTIMISE, TARGET
from fnc.base.docstrings import described_in
from fnc.base.errors import InputError, VerificationError
from fnc.base.filenames import file_names
from fnc.base.notes import tell
from fnc.base.schema import checked
from fnc.compiler.accuracy.forms import Form, usual_form
from fnc.compiler.accuracy.study import Sized
from fnc.compiler.library.contents import Library, c_name, checked_name, library_files, make_library
from fnc.compiler.library.evidence import Evidence
from fnc.compiler.library.folder import read_folder, write_folder, written_before
from fnc.compiler.library.manifest import FILE_NAME, Budget
from fnc.compiler.library.pins import users_wiring
from fnc.loop.controllers import require_loop
from fnc.loop.verdict import Verdict, judge_loop
from fnc.models.checking import findings
from fnc.models.dynamic.controller import Controller
from fnc.models.dynamic.record import record_of
from fnc.models.narx import Narx
from fnc.plants import Plant, Requirements
from fnc.plants.connection import connect
from fnc.report.summary import Build, fit_scores
from fnc.training.identification.response import require_sensing
from fnc.verification.budgeting import within_budget
from fnc.verification.claims import (
    generated_evidence,
    loop_claims,
    margins_claim,
    requirements_claim,
    with_changes,
)
from fnc.verification.comparison import verify_library
from fnc.verification.result import Verification
from fnc.verification.simulation import simulate_library
from fnc.verification.toolchain import Target, find_target, missing_tool


def build(
    source: ModelLike,
    to: Place | None = None,
    *,
    name: str | None = None,
    target: str | None = None,
    tolerance: float | None = None,
    centroid: Centroid = None,
    max_cost: int | None = None,
    max_flash: int | None = None,
    max_microseconds: float | None = None,
    prove: bool | None = None,
) -> Build:
    """Train what needs it, check, generate, verify and report. Only verified code is written.

    Args:
        source: A model file, a project's folder, a model, or a result that has `.model`.
        to: The folder to write. By default build/ in a project, and build/NAME for a model.
        name: The prefix of the C files and functions. By default the file's or the project's name.
        target: A name from `fnc.targets`. By default the project's, or cortex-m0.
        tolerance: The error allowed in each output, in percent. By default the project's, or 0.1.
        centroid: The points of a Mamdani output's universe, or "exact". By default the model's own.
        max_cost: A budget for one call: cycles on AVR, else instructions.
        max_flash: A budget for flash, in bytes.
        max_microseconds: A budget for one call on a board, held against the proved time.
        prove: Use words and tables with which the proved error, too, is within the tolerance.
    """
    if to:
        written_before(Path(to))  # before any training
    resolved = _with_saved_tuning(resolve(source, centroid))
    chosen = _target(resolved, target)
    if error := missing_tool(chosen, must_run=False):
        raise error
    # A trained model's ranges are fnc's own choice, so there is nothing for the user to mend.
    moot = ("leaves_range", "short_of_range") if resolved.source.training else ()
    written = resolved.source.uncalibrated or resolved.model
    found = [f.text(written) for f in findings(written) if f.kind not in moot]
    tell(found)
    limits = {"max_cost": max_cost, "max_flash": max_flash, "max_microseconds": max_microseconds}
    library, _, verdict = generated(resolved, name, target, tolerance, limits, prove)
    project = resolved.project_folder
    stem = file_names(library.name).stem
    folder = Path(to) if to else project / "build" if project else Path("build", stem)
    written_before(folder)
    with TemporaryDirectory(prefix="fnc-") as scratch:
        write_folder(Path(scratch), library.manifest, library_files(library))
        verification = verify_library(Path(scratch), library, chosen, must_run=False)
        scores = fit_scores(Path(scratch), library, chosen, resolved.source)
        plant, loop = _loop_plant(resolved), None
        if plant and verdict and verification.ok:
            loop = simulate_library(Path(scratch), library, plant, verdict)
            tell(loop.findings)
    evidence = _completed(verification.evidence, resolved, verdict, runs_the_c=True)
    if verification.ok and (loop is None or loop.ok):
        library = replace(library, manifest=library.manifest.sealed(evidence))
    else:
        evidence = evidence.replace(claims={})
        if (folder / FILE_NAME).exists():
            tell([f"{folder} still holds an earlier build, and its claims are only about that"])
    verification = replace(verification, evidence=evidence)
    result = Build(folder, library, verification, resolved.source, scores, tuple(found), loop)
    if result.ok:
        from fnc.report.page import report_page  # matplotlib is slow to import

        files = library_files(library, verification) | {"report.html": report_page(result)}
        tell(write_folder(folder, library.manifest, files))
    return result


@described_in(build)
def generate(
    model: ModelLike,
    to: Place,
    *,
    name: str | None = None,
    target: str | None = None,
    tolerance: float | None = None,
    centroid: Centroid = None,
    max_cost: int | None = None,
    max_flash: int | None = None,
    max_microseconds: float | None = None,
    prove: bool | None = None,
) -> Library:
    """Write the C library of a model into a folder. Only a budget needs a compiler.

    It makes every check of `build` that needs none, and writes nothing if one fails. The other
    arguments are those of `build`.

    Args:
        model: A model file, a project's folder, a model, or a result that has `.model`.
        to: The folder to write.
    """
    written_before(Path(to))
    resolved = _with_saved_tuning(resolve(model, centroid))
    limits = {"max_cost": max_cost, "max_flash": max_flash, "max_microseconds": max_microseconds}
    library, _, verdict = generated(resolved, name, target, tolerance, limits, prove)
    if verdict and verdict.problems:
        raise VerificationError(verdict.problems[0])
    files = library_files(library)
    evidence = _completed(generated_evidence(library, files), resolved, verdict, runs_the_c=False)
    library = replace(library, manifest=library.manifest.sealed(evidence))
    tell(write_folder(Path(to), library.manifest, files))
    return library


def verify(
    folder: Place, *, target: str = TARGET, exhaustive: bool = False, optimise: str = OPTIMISE
) -> Verification:
    """Compile a generated folder as it is on disk, run it, and compare with the reference.

    Args:
        folder: As `generate` or `build` wrote it.
        target: What runs the code: a name from `fnc.targets`.
        exhaustive: Have the host run every code that the input fields can hold, up to 2^32.
        optimise: The compiler's level, as your own build has it: "-O0" to "-O3", or "-Os".
    """
    if optimise not in LEVELS:
        raise InputError(f"optimise is '{optimise}', but it must be one of {', '.join(LEVELS)}")
    chosen, library = find_target(target), read_folder(Path(folder))
    found = verify_library(Path(folder), library, chosen, optimise, exhaustive)
    return with_changes(found, Path(folder), library)


def _with_saved_tuning(resolved: Resolved) -> Resolved:
    if not (record := record_of(resolved.model)):
        return resolved
    from fnc.training.tuning.saving import restored  # slow to import

    tuning = restored(require_loop(resolved.model), record)
    return replace(resolved, source=replace(resolved.source, tuning=tuning))


def _completed(
    evidence: Evidence, resolved: Resolved, verdict: Verdict | None, runs_the_c: bool
) -> Evidence:
    """With what only the model's source tells."""
    claims = evidence.claims | (loop_claims(resolved.intent, runs_the_c) if verdict else {})
    if verdict and verdict.checks:
        claims["requirements"] = requirements_claim([check.text for check in verdict.checks])
    if (
        (tuning := resolved.source.tuning)
        and record_of(resolved.model)
        and (margins := tuning.margins)
    ):
        gain, delay = min(each.gain for each in margins), min(each.delay_s for each in margins)
        claims["margins"] = margins_claim(gain, delay, len(margins), resolved.model.period_s)
    return evidence.replace(claims=claims, made_from=resolved.made_from)


def _target(resolved: Resolved, given: str | None) -> Target:
    return find_target(given or resolved.settings.target or TARGET)


class Generated(NamedTuple):
    library: Library
    form: Form
    verdict: Verdict | None  # on its loop, if it has a plant


def generated(
    resolved: Resolved,
    name: str | None = None,
    target: str | None = None,
    tolerance: float | None = None,
    limits: Mapping[str, float | None] | None = None,
    prove: bool | None = None,
) -> Generated:
    """The one way from a model to its audited program, so that all commands mean the same C."""
    model, source, chosen = resolved.model, resolved.source, _target(resolved, target)
    with checked("budget"):
        given = {key: limit for key, limit in (limits or {}).items() if limit is not None}
        budget = Budget(**resolved.settings.model_dump(include={*Budget.model_fields}) | given)
    prove = bool(resolved.settings.prove if prove is None else prove)
    if isinstance(model, Narx):
        require_sensing(model)
    name = c_name(resolved.name) if name is None else checked_name(name)
    plant, percent = _loop_plant(resolved), resolved.tolerance(tolerance)
    wiring = users_wiring((*model.inputs, *model.outputs), resolved.wiring_folder)
    known = [rows.x for rows in (source.training_rows, source.test_rows) if rows]
    data = np.concatenate(known) if known else None
    verdicts: dict[Sized, Verdict] = {}  # the audit needs the loop's inputs too

    def assemble(form: Form) -> Library:
        library = make_library(model, name, chosen.name, percent, data, form)
        if not plant:
            return library
        if form.sized not in verdicts:
            wanted = resolved.intent, source.requirements
            verdicts[form.sized] = judge_loop(library, plant, source.scenarios, *wanted)
        return replace(library, data=verdicts[form.sized].inputs)

    if budget == Budget():
        form = usual_form(model, percent / 100, lambda form: assemble(form).data, prove)
    else:
        form = within_budget(model, percent / 100, budget, chosen, assemble, prove)
    library = assemble(form)
    library = replace(
        library,
        manifest=library.manifest.replace(budget=budget, prove=prove or None),
        wiring=wiring,
    )
    return Generated(library, form, verdicts.get(form.sized))


def _loop_plant(resolved: Resolved) -> Plant | None:
    """The plant to close the loop around, if there is one and the model is its controller."""
    source = resolved.source
    if source.plant is None:
        return None
    is_meant = source.scenarios or source.requirements != Requirements() or source.plant.inputs
    if not (is_meant or isinstance(source.model, Controller)):
        return None
    connect(require_loop(source.model), source.plant)
    return source.plant
