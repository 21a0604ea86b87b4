"""Each claim with its basis, tied by hashes to what it was made for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from pathlib import Path

from fnc.base.checksums import digest
from fnc.base.filenames import names_in
from fnc.base.files import read_bytes
from fnc.compiler.library.contents import DATA_FILE, PROGRAM_FILE, Library
from fnc.compiler.library.evidence import Basis, Claim, Compiled, Coverage, Evidence
from fnc.compiler.library.folder import LARGEST_FILE, added_sources
from fnc.compiler.library.manifest import FILE_NAME, read_manifest
from fnc.data.limits import MAX_BYTES
from fnc.plants import Intent
from fnc.verification.result import Verification, overflow_text
from fnc.verification.toolchain import Machine, pace
from fnc.verification.toolchain.cycles import EXACTLY_TIMED

# Three digits, so that the last bits of a computer's exp() seldom reach fnc.json.
_ROUNDED_UP = Context(prec=3, rounding=ROUND_CEILING)
_NEEDS_A_COMPILER = Claim(basis="not checked", text="it needs a compiler: run fnc verify")
_NEEDS_A_TARGET = Claim(basis="not checked", text="the host has no measure of it")


def _claimed(paths: Iterable[str]) -> list[str]:
    """The files that claims are about: the C, and all that it is compared with."""
    return sorted(path for path in paths if path.startswith(("reference/", "src/")))


def generated_evidence(library: Library, files: Mapping[str, str | bytes]) -> Evidence:
    """What is known with no compiler, of a library that has just been audited."""
    accuracy, program = library.accuracy, library.lowered.program
    assert accuracy
    any_state = not program.trusts_state if program.has_memory else None
    basis: Basis = "exhaustive" if accuracy.box else "sampled"
    bound, covered = accuracy.bound, accuracy.basis(program.has_memory)
    percent = 100 * bound.chip_error if bound else None
    claims = {
        "overflow": Claim(basis="proved", text=overflow_text(any_state)),
        "error": _error(library, "integer reference", basis, accuracy.chip_error, accuracy.jumps),
        "error_bound": _error_bound(percent, covered, bound.left_out if bound else ()),
        **dict.fromkeys(("match", "time", "stack"), _NEEDS_A_COMPILER),
    }
    hashes = {path: digest(files[path]) for path in _claimed(files)}
    return Evidence(claims=claims, hashes=hashes)


def with_evidence(
    found: Verification, folder: Path, library: Library, machine: Machine, coverage: Coverage
) -> Verification:
    """With the claims that it supports, of the files in `folder` as they are."""
    written, printed = read_manifest(folder).files, names_in(folder, library.name).paths
    proved = {PROGRAM_FILE, *printed}
    claimed = _claimed({*written, *proved, DATA_FILE, *added_sources(folder)})
    paths = (path for path in claimed if (folder / path).is_file())
    hashes = {path: digest(read_bytes(folder / path, LARGEST_FILE)) for path in paths}
    processor, clock = machine.target.processor, pace(machine.target)
    compiled = Compiled(
        target=found.target,
        compiler=found.compiler,
        flags=machine.flags,
        sha256=machine.code_sha256,
        clock_hz=clock.clock_hz if clock else None,
        wait_states=clock.wait_states if clock else None,
        multiply_cycles=processor.multiply_cycles if processor.zig_cpu in EXACTLY_TIMED else None,
    )
    claims = _verified_claims(library, found) if found.ok else {}
    evidence = Evidence(claims=claims, coverage=coverage, compiled=compiled, hashes=hashes)
    return replace(found, evidence=evidence)


def _verified_claims(library: Library, found: Verification) -> dict[str, Claim]:
    basis: Basis = "exhaustive" if found.exhaustive else "sampled"
    same = "the C gives the integer reference's outputs, flags and state, bit for bit"
    claims = {
        "overflow": Claim(
            basis="proved" if found.as_printed else "assumed",
            text=overflow_text(found.any_state, found.as_printed),
        ),
        "error": _error(
            library, "C on the host", basis, found.chip_error_percent / 100, found.jumps
        ),
        "error_bound": _error_bound(
            found.proved_chip_error_percent, found.error_basis, found.left_out
        ),
        "match": Claim(
            basis=basis, text=f"{same}, on the host", value=found.vectors, unit="vectors"
        ),
    }
    if found.deadline_not_judged:
        claims["deadline"] = Claim(basis="not checked", text=found.deadline_not_judged)
    if found.call is None:
        return claims | dict.fromkeys(("time", "stack"), _NEEDS_A_TARGET)
    on_target = f"{same}, on a simulated {found.target}"
    claims["match_on_target"] = (
        Claim(basis="not checked", text=f"nothing ran on {found.target}: {found.target_not_run}")
        if found.target_not_run
        else Claim(basis="sampled", text=on_target, value=found.target_vectors, unit="vectors")
    )
    return claims | _cost_claims(found)


def _error(library: Library, of: str, basis: Basis, share: float, jumps: tuple[str, ...]) -> Claim:
    step = ", in one step from the same state" if library.model.is_dynamic else ""
    text = f"the worst error of the {of} against the float model{step}"
    text += "".join(f"; not judged: {jump}" for jump in jumps)
    return Claim(basis=basis, text=text, value=_rounded_up(100 * share), unit="%")


def _error_bound(percent: float | None, covered: str, left_out: tuple[str, ...]) -> Claim:
    if percent is None:
        return Claim(basis="not checked", text=f"the error is tested, not proved, as {covered}")
    text = f"the most that the error can be, {covered}"
    text += "".join(f"; left out: {jump}" for jump in left_out)
    return Claim(basis="proved", text=text, value=_rounded_up(percent), unit="%")


def _rounded_up(value: float) -> float:
    return float(_ROUNDED_UP.create_decimal(f"{value:.9g}"))


def _cost_claims(found: Verification) -> dict[str, Claim]:
    basis: Basis = "measured in a simulator"
    slowest = f"the slowest call that was found on {found.target}"
    deepest = f"the deepest stack of a call that was found on {found.target}"
    claims = {
        "time": Claim(basis=basis, text=slowest, value=found.cost, unit=found.cost_unit),
        "stack": Claim(basis=basis, text=deepest, value=found.stack_bytes, unit="bytes"),
    }
    if found.target_not_run:
        claims = dict.fromkeys(claims, Claim(basis="not checked", text="neither proved nor run"))
    for name, bound in (("time", found.bounds.time), ("stack", found.bounds.stack)):
        if bound:
            text = f"no call on {found.target} takes more: {bound.grounds}"
            claims[name] = Claim(basis="proved", text=text, value=bound.figure, unit=bound.unit)
    judged = found.call.judged if found.call else None
    if found.period and judged and not found.deadline_not_judged:
        basis = "proved" if judged.basis == "proved" else basis
        # A count of instructions meets a period only if each takes one cycle.
        claims["deadline"] = Claim(
            basis=basis if judged.unit == "cycles" else "assumed",
            text=f"the period is {found.period}",
        )
    return claims


def loop_claims(intent: Intent, runs_the_c: bool) -> dict[str, Claim]:
    """Of a loop whose verdict found no problem."""
    faults = {"run away": intent.may_run_away, "keep swinging": intent.may_swing}
    absent = " or ".join(fault for fault, is_allowed in faults.items() if not is_allowed)
    text = (
        f"under the integer reference, the loop does not {absent} in the scenarios or at the "
        "references that were tried"
    )
    if runs_the_c:
        text += "; the C gives the same commands in the scenarios"
    loop = Claim(basis="sampled", text=text)
    if not absent:
        loop = Claim(basis="not checked", text="[loop] lets it run away and keep swinging")
    plant = Claim(basis="assumed", text="the real plant behaves as the simulated one does")
    return {"loop": loop, "plant": plant}


def requirements_claim(checks: list[str]) -> Claim:
    return Claim(basis="sampled", text="; ".join(checks))


def margins_claim(gain: float, delay: float, levels: int, period_s: float | None) -> Claim:
    return Claim(
        basis="sampled",
        text=f"the float loop has a gain margin of {gain:.3g} and a delay margin of {delay:.3g} "
        f"{'s' if period_s else 'samples'}, linearised at {levels} references on the plant that "
        "it was tuned for",
    )


def with_changes(found: Verification, folder: Path, library: Library) -> Verification:
    """With each thing that is no longer what the folder's own claims were made for."""
    manifest = library.manifest
    then = manifest.evidence or Evidence(hashes=manifest.files)  # the first release has no claims
    return replace(
        found,
        changed=tuple(_changes(folder, library, then, found.evidence)),
        not_compared=tuple(_not_compared(folder, then, found.evidence)),
    )


def _changes(folder: Path, library: Library, then: Evidence, now: Evidence) -> Iterator[str]:
    manifest = library.manifest
    if manifest.evidence and manifest.sealed(then).evidence != then:
        yield f"{FILE_NAME} has been edited"
    for path in _claimed({*now.hashes, *then.hashes}):
        if path not in then.hashes and path not in manifest.files:
            yield f"{path} was not written by fnc"
        elif now.hashes.get(path) != then.hashes.get(path):
            yield f"{path} {'is not as fnc wrote it' if path in now.hashes else 'is missing'}"
    if project := _project_of(folder, then):
        for path, known in then.made_from.items():
            if not (project / path).is_file():
                yield f"{project / path} is missing"
            elif digest(read_bytes(project / path, MAX_BYTES)) != known:
                yield f"{project / path} is not what this was made from"
    if then.compiled and now.compiled and then.compiled.target == now.compiled.target:
        old, new = then.compiled, now.compiled
        if old.compiler != new.compiler:
            yield f"the compiler was {old.compiler}, and is now {new.compiler}"
        elif old.flags != new.flags:
            yield f"the compiler's flags were {' '.join(old.flags)}"
        if old.sha256 != new.sha256:
            yield "the machine code is not that which was timed"
        for key in ("clock_hz", "wait_states", "multiply_cycles"):
            if (was := getattr(old, key)) != (has := getattr(new, key)):
                yield f"the target's {key} was {was}, and is now {has}"


def _not_compared(folder: Path, then: Evidence, now: Evidence) -> Iterator[str]:
    if then.made_from and not _project_of(folder, then):
        yield "the project's files, since the folder is not in its project"
    if then.compiled and now.compiled and then.compiled.target != now.compiled.target:
        yield f"the compiler and the machine code, which are for --target {then.compiled.target}"


def _project_of(folder: Path, evidence: Evidence) -> Path | None:
    """The nearest folder above that has the project's own file, which was the first to be read."""
    if not (file := next(iter(evidence.made_from), None)):
        return None
    return next((parent for parent in folder.resolve().parents if (parent / file).is_file()), None)
