"""The proof refuses what can go wrong, and accepts what a guard makes safe."""

import json

import pytest

from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Const, Op, divide, lerp, minimum, select
from fnc.compiler.ir.intervals import ProofError
from fnc.compiler.ir.proof import prove
from fnc.compiler.ir.simplify import simplified
from fnc.compiler.ir.storage import decode, encode
from fnc.compiler.reference import Reference
from tests.compiler.ir.forms import assert_all_forms_agree


def program_of(body, has_memory=False):
    b = Builder()
    with b.entry("step" if has_memory else "eval") as entry:
        entry.result = Const(0)
        x = b.member("in", "x", (-(2**15), 2**15 - 1))
        state = b.member("state", "total", (-1000, 1000)) if has_memory else None
        b.set(b.member("out", "y", (-(2**15), 2**15 - 1)), body(b, x, state))
    if has_memory:
        for name in ("init", "start"):
            with b.entry(name):
                b.set(state, 0)
    return b.program()


def past_the_table(b, x, state):
    return b.table("t", [1, 2, 3, 4], "")[minimum(x + 2**15, 4)]


def before_a_write(b, x, state):
    value = b.local("value")
    with b.when(x > 0):
        b.set(value, 1)
    return value


def half_filled(b, x, state):
    array = b.local("array", 4)
    b.fill(array, 0, 3)
    return array[(x + 2**15) >> 14]


def growing_sum(b, x, state):
    total = b.let("total", 0)
    with b.loop("i", 300):
        b.set(total, total + (x >> 8))
    return total


def knots_that_start_late(b, x, state):
    return b.locate("s", x + 2**15, b.table("knots", [1, 9], ""), None, 0)[0]


def unbounded_state(b, x, state):
    b.set(state, state + 1)
    return state


def changed_counter(b, x, state):
    with b.loop("i", 3) as i:
        b.set(i, 0)
        b.set(b.member("out", "z", (0, 9)), i)
    return 0


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda b, x, _: x + 1, "out.y stays within"),
        (lambda b, x, _: (x * x * x * x * x) >> 62, "fits in 64 bits"),
        (lambda b, x, _: x << 1, "no negative value is shifted"),
        (lambda b, x, _: lerp(0, 9, x, 16), "stays between its ends"),
        (lambda b, x, _: divide(9, x), "a divisor is unsigned"),
        (lambda b, x, _: Op("shl", (x * x < 70000, Const(20))) >> 20, "no condition is used as"),
        (lambda b, x, _: select(x, 1, 2), "no integer is used as a condition"),
        (lambda b, x, _: select((x < 0) | x, 1, 2), "no integer is used as a condition"),
        (lambda b, x, _: (x >> 1) + Const(1, "K") + Const(2, "K"), "K has one value"),
        (lambda b, x, _: b.shared("array", 4, initial=0)[1], "no array is declared with a value"),
        (changed_counter, "stores only to what may change"),
        (past_the_table, "an index stays inside t"),
        (before_a_write, "written before it is read"),
        (half_filled, "written before it is read"),
        (growing_sum, "out.y stays within"),
        (knots_that_start_late, "starts at or below"),
        (unbounded_state, "state.total stays within"),
    ],
)
def test_a_fault_is_refused(body, cause):
    with pytest.raises(ProofError, match=cause):
        prove(program_of(body, has_memory=body is unbounded_state))


def test_a_program_that_trusts_its_state_is_refused(monkeypatch):
    def body(b, x, state):
        return b.table("t", range(2001), "")[state + 1000]

    program, _ = simplified(program_of(body, has_memory=True))
    states = [[-(2**15)], [-3], [2**15 - 1]]
    assert Reference(program).run_from([[0]] * 3, states)[:, 0].tolist() == [0, 997, 2000]
    monkeypatch.setattr("fnc.compiler.ir.builder.guarded", lambda program: program)
    with pytest.raises(ProofError, match="an index stays inside t"):
        prove(program_of(body, has_memory=True))


def test_a_condition_has_no_arithmetic():
    with pytest.raises(TypeError):
        (Const(1) < 2) << 20
    with pytest.raises(TypeError):
        Const(1) + (Const(1) < 2)


def test_shifts_that_once_went_wrong(tmp_path):
    b = Builder()
    with b.entry("eval") as entry:
        entry.result, word = Const(0), (-(2**31), 2**31 - 1)
        x, y, count = (b.member("in", "x", bounds) for bounds in (word, word, (0, 3)))
        for value in (x >> count, (x >> 16) >> count, select(x < y, 1, 0) << 20):
            b.set(b.member("out", "y", word), value)
    assert_all_forms_agree(b.program(), tmp_path)


def guarded(b, x, state):
    value = b.let("value", x)
    with b.when(value < 1000):
        b.set(value, value + 1)
    with b.when(value > 2**20):
        b.set(value, b.table("never", [5, 6], "")[0])
    return minimum(value, 2**16)


def test_a_guard_is_understood_and_idle_code_goes():
    program, proof = simplified(program_of(guarded))
    assert not program.tables
    assert '"min"' not in json.dumps(encode(program))
    assert max(proof.variables.values()) == (-(2**15), 2**15 - 1)
    assert Reference(program).run([[999], [1000], [-5]])[:, 0].tolist() == [1000, 1000, -4]


def test_a_program_survives_json():
    program = program_of(guarded)
    again = decode(json.loads(json.dumps(encode(program))))
    assert encode(again) == encode(program)
    assert Reference(again).run([[7]])[0, 0] == 8
