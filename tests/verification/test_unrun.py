"""An AVR target with avr-gcc but no simavr, as on Windows."""

import json

import pytest

import fnc
from fnc.verification import costing
from fnc.verification.toolchain import loading
from fnc.verification.wcet import CallBounds
from tests.compiler.library.samples import pid
from tests.support import ROOT, tool


@pytest.fixture
def no_simavr(monkeypatch):
    tool("avr-gcc")
    monkeypatch.setattr(loading, "find_simavr", lambda: None)


def test_a_build_gives_the_same_sizes_and_bounds_and_says_what_did_not_run(tmp_path, monkeypatch):
    tool("simavr")
    ran = fnc.build(pid(), tmp_path / "ran", target="uno").verification.as_json()
    monkeypatch.setattr(loading, "find_simavr", lambda: None)
    build = fnc.build(pid(), tmp_path / "not", target="uno")
    found = build.verification.as_json()
    for key in ("ok", "flash_bytes", "ram_bytes", "proved_cycles", "proved_stack_bytes", "period"):
        assert found[key] == ran[key] and found[key]
    assert (found["target_vectors"], found["cycles"], found["stack_bytes"]) == (0, None, None)
    assert "verified on the host; compiled for uno" in str(build)
    assert "NOT RUN" in str(build).splitlines()[0]
    claims = json.loads((tmp_path / "not/fnc.json").read_text("utf-8"))["evidence"]["claims"]
    bases = [claims[key]["basis"] for key in ("match_on_target", "time", "deadline")]
    assert bases == ["not checked", "proved", "proved"]
    for file, text in (("report.html", "not run on uno"), ("README.md", "but not run there")):
        assert text in (tmp_path / "not" / file).read_text("utf-8")
    with pytest.raises(fnc.MissingToolError, match="simavr"):
        fnc.verify(tmp_path / "not", target="uno")


def test_the_bound_still_refuses_what_is_too_slow(no_simavr, tmp_path):
    late = fnc.build(pid(period_s=2e-6), tmp_path, target="uno")
    assert "cannot meet its period of 2 us" in late.problems[0]
    with pytest.raises(fnc.VerificationError, match="budget of 50 cycles cannot be met"):
        fnc.build(pid(), tmp_path, target="uno", max_cost=50)
    fnc.generate(pid(period_s=2e-6), tmp_path)
    with pytest.raises(fnc.VerificationError, match="cannot meet its period"):
        fnc.deploy(tmp_path, target="uno", dry_run=True)


def test_with_no_bound_either_no_time_is_claimed(no_simavr, tmp_path, monkeypatch):
    monkeypatch.setattr(costing, "bound_call", lambda *_: CallBounds(refusal="it is too long"))
    build = fnc.build(pid(period_s=2e-6), tmp_path, target="uno")
    for text in ("its time is not known", "2 us cannot be judged", "without the stack"):
        assert text in str(build)
    claims = build.verification.evidence.claims
    assert {claims[key].basis for key in ("time", "stack", "deadline")} == {"not checked"}
    with pytest.raises(fnc.MissingToolError, match="simavr"):
        fnc.build(pid(), tmp_path, target="uno", max_microseconds=1000)


def test_a_trained_models_c_is_scored_on_the_host(no_simavr, tmp_path):
    build = fnc.build(ROOT / "examples/river", tmp_path, target="uno")
    assert build.ok and build.verification.target_not_run
