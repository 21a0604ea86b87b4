"""Sums in a controller: loops of 16-bit products, and gains of 16 or 30 bits."""

import numpy as np
import pytest

import fnc
from fnc import control
from fnc.compiler.accuracy.dynamic.states import SingleSteps
from fnc.compiler.accuracy.dynamic.steps import StepJudge
from fnc.compiler.accuracy.sizing import size
from fnc.compiler.bounding.proof import prove_error
from fnc.compiler.lower.interface import lower
from fnc.compiler.lower.plan import WIDE, DiagramPlan, Survey
from tests.compiler.support import assert_bit_exact


def summing(seed, gain=1.0):
    """Two sums that share some of their terms: ports of any range, filters and a delay."""
    rng = np.random.default_rng(seed)
    middles, halves = rng.choice([0, 1, -7], 4) * 3.3, 10 ** rng.uniform(-2, 2, 4)
    inputs = [
        control.Input(name=f"x{i}", range=((m - 1) * h, (m + 1) * h))
        for i, (m, h) in enumerate(zip(middles, halves, strict=True))
    ]
    blocks = [control.Filter(name=f"f{i}", of=f"x{i}", time_constant=3) for i in range(3)]
    blocks.append(control.Delay(name="f3", of="x3"))
    for name, count in (("a", 8), ("b", 5)):
        picks = [("xf"[k // 4], k % 4) for k in rng.permutation(8)[:count]]
        of = {f"{kind}{i}": gain * rng.normal() / halves[i] for kind, i in picks}
        offset = -sum(g * middles[int(n[1])] * halves[int(n[1])] for n, g in of.items())
        blocks.append(control.Sum(name=name, of=of, offset=offset))
    outputs = [control.Command(name=name, range=(-4, 4), handover=False) for name in "ab"]
    return control.Controller(name="sums", inputs=inputs, blocks=blocks, outputs=outputs)


@pytest.mark.parametrize("form", [{"lean": True}, {}, {"grade_bits": WIDE}], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_each_form_is_within_its_proved_error_and_that_is_small(seed, form):
    model, rng = summing(seed), np.random.default_rng(seed)
    lowered = lower(model, DiagramPlan(Survey((), ()), 1e-3, 1e-3, **form))
    judge = StepJudge(model, lowered, 1e-3)
    codes = np.column_stack([rng.integers(*port.codes, 3000) for port in lowered.inputs])
    shares = rng.random((len(codes), len(judge.wiring.cells)))
    steps = SingleSteps(codes, judge.state_map.with_cells(judge.reference.run(codes), shares))
    assert judge.errors_from(steps, rng).worst <= prove_error(lowered, 1e-3).error < 2e-4


def test_short_products_are_taken_only_where_they_meet_the_tolerance():
    assert size(summing(0), 1e-3).plan.lean
    assert not size(summing(0, gain=300), 1e-3).plan.lean


def test_their_c_gives_the_reference_s_bits(tmp_path):
    library = fnc.generate(summing(1), tmp_path / "c")
    assert "a_gains" in (tmp_path / "c" / "src" / "sums.c").read_text()
    assert_bit_exact(tmp_path / "c", library, ["host", "atmega328p"])
