"""A knob that is set acts as the same number would, had the controller been written with it."""

import subprocess
import zlib

import numpy as np
import pytest

import fnc
from fnc import control
from fnc.compiler.accuracy.dynamic import sequences
from fnc.compiler.lower.dynamic.knobs import knob_keys
from fnc.compiler.reference import Reference
from fnc.control import Ports, Running, calibrated
from fnc.plants import as_plant
from tests.compiler.any_state import assert_any_state_is_safe
from tests.support import tool

PORTS = Ports(period_s=0.1, measurement=(0, 10), limits=(-4, 6))
RUN = np.random.default_rng(0).uniform(0, 10, (30, 2)).repeat(8, axis=0)


def rules(zero=0.0, peak=0.0, **keys):
    terms = {"N": [-1, -1, 0.4], "ZE": [peak - 0.8, peak, peak + 0.8], "P": [-0.4, 1, 1]}
    return fnc.design(
        inputs={"e": {"range": (-1, 1), "terms": terms}, "de": {"range": (-1, 1), "terms": 3}},
        outputs={"u": {"range": (-1, 1), "terms": {"N": -1, "ZE": zero, "P": 1}, **keys}},
        table=["N N ZE", "N ZE P", "ZE P P"],
        inference="sugeno",
    )


def pid(kp=2.0, ki=0.5, kd=0.0, low=-4, high=6):
    return control.pid(PORTS.replace(limits=(low, high)), kp, ki, kd)


def fuzzy(kind, zero=0.0, peak=0.0, **gains):
    return kind(PORTS, rules(zero, peak), **{"ke": 0.1, "kde": 0.2, "ku": 0.5} | gains)


FUZZY = {"ke": 0.15, "kde": 0.05, "ku": 1.25, "u.ZE": 0.25, "e.ZE": -0.15}
CHANGED = {"zero": 0.25, "peak": -0.15, "ke": 0.15, "kde": 0.05, "ku": 1.25}
CASES = {
    "pid": (pid(), {"kp": 0.75, "ki": 1.5, "kd": 0.05}, pid(0.75, 1.5, 0.05)),
    "limits": (pid(), {"max": 2.5, "command.min": -1}, pid(low=-1, high=2.5)),
    "fuzzy_pd": (fuzzy(control.fuzzy_pd), FUZZY, fuzzy(control.fuzzy_pd, **CHANGED)),
    "fuzzy_pid": (
        fuzzy(control.fuzzy_pid),
        FUZZY | {"kpd": 2},
        fuzzy(control.fuzzy_pid, kpd=2, **CHANGED),
    ),
    "static": (rules(clamp=True), {"u.ZE": 2.0}, rules(zero=2.0, clamp=True)),
}


@pytest.mark.parametrize("case", CASES)
def test_a_set_knob_is_that_number(case):
    before, values, after = CASES[case]
    x = RUN if before.is_dynamic else RUN / 5 - 1
    ranges = dict.fromkeys(values, (-4, 6)) | {k: (-0.2, 0.2) for k in values if k == "e.ZE"}
    running = Running(calibrated(before, ranges))
    np.testing.assert_allclose(running.run(x), before.evaluate(x), atol=1e-9)
    running.reset()
    for name, value in values.items():
        running.set(name, value)
    assert np.abs(after.evaluate(x) - before.evaluate(x)).max() > 0.1
    np.testing.assert_allclose(running.run(x), after.evaluate(x), atol=1e-9)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    ranges = {"kp": (0.5, 8), "ki": (0, 2), "max": (1, 6), "min": {"range": (-4, 0), "value": -3}}
    folder = tmp_path_factory.mktemp("pid")
    return folder, fnc.generate(calibrated(pid(), ranges), folder, name="m")


def test_it_verifies_across_the_ranges_and_from_any_state(generated):
    folder, library = generated
    codes = sequences.random_run(library.lowered.inputs, 4000, np.random.default_rng(0))
    cases = sequences.cases_for(library.lowered, codes, takes_over=True)
    results = sequences.reference_results(Reference(library.lowered.program), cases)
    for column, knob in enumerate(library.model.knobs, 2):
        seen = np.unique(results[:, column])
        assert (seen[0], seen[-1]) == (knob.steps.low, knob.steps.high) and len(seen) > 10
    assert len(knob_keys(library.lowered.program)) == 4
    assert fnc.verify(folder, target="host").ok
    assert_any_state_is_safe(folder, library)


def test_the_audit_sees_a_fault_that_only_a_trimmed_value_shows(generated, tmp_path):
    fnc.generate(generated[1].model, tmp_path, name="m")
    text = (file := tmp_path / "src/m.c").read_text()
    first, last = text.index("uint8_t m_step"), text.index("void m_init")
    wrong = text[first:last].replace(
        "state->ki_knob", str(generated[1].model.knobs[1].steps.code(0.5))
    )
    file.write_text(text[:first] + wrong + text[last:])
    assert fnc.verify(tmp_path, target="host").mismatches


def test_setting_saving_and_restoring_in_c(generated, tmp_path):
    (tmp_path / "main.c").write_text(r"""
        #include <assert.h>
        #include <math.h>
        #include <stdio.h>
        #include <string.h>
        #include "m.c"
        int main(void) {
            m_state_t s, t;
            m_in_f_t in = {10, 0};
            m_out_f_t out = {0};
            uint8_t saved[M_SAVED_BYTES];
            memset(&s, 0xFF, sizeof s);
            m_start_f(&s, &in, &out);
            assert(m_get_f(&s, M_KNOB_KP) == 2 && m_get_f(&s, M_KNOB_MIN) == -3);
            assert(m_set_f(&s, M_KNOB_MAX, 2.5F) && m_set_f(&s, M_KNOB_KP, 8));
            assert(!m_set_f(&s, M_KNOB_KP, 8.01F) && !m_set_f(&s, M_KNOB_KP, NAN));
            assert(!m_set_f(&s, M_KNOBS, 1) && !m_set(&s, M_KNOB_KI, -1));
            m_start_f(&s, &in, &out);
            for (int i = 0; i < 99; i++) m_step_f(&s, &in, &out);
            assert(fabsf(out.command - 2.5F) < 3e-4F);
            assert(m_step_f(&s, &in, &out) == M_OUTPUT_SATURATED);
            m_save(&s, saved);
            m_init(&t);
            for (unsigned bit = 0; bit < 8 * sizeof saved; bit++) {
                saved[bit / 8] ^= (uint8_t)(1 << bit % 8);
                assert(!m_restore(&t, saved) && m_get_f(&t, M_KNOB_KP) == 2);
                saved[bit / 8] ^= (uint8_t)(1 << bit % 8);
            }
            assert(m_restore(&t, saved) && m_get_f(&t, M_KNOB_MAX) == 2.5F);
            fwrite(saved, 1, sizeof saved, stdout);
            m_init(&t);
            while (fread(saved, sizeof saved, 1, stdin))
                assert(!m_restore(&t, saved) && m_get_f(&t, M_KNOB_KP) == 2);
        }""")
    flags = "-std=c99 -Wall -Wextra -Wconversion -Werror -fsanitize=undefined -fno-sanitize-recover"
    command = [tool("gcc"), *flags.split(), f"-I{generated[0] / 'src'}", "main.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    saved = subprocess.check_output([tmp_path / "a.out"], input=b"")
    body = saved[:-4]
    assert zlib.crc32(body).to_bytes(4, "little") == saved[-4:]
    forged = (b"else" + body[4:], body[:-2] + b"\xff\xff")  # another model; a knob out of range
    heard = b"".join(each + zlib.crc32(each).to_bytes(4, "little") for each in forged)
    subprocess.check_output([tmp_path / "a.out"], input=heard + bytes(16) + b"\xff" * 16)


def test_a_tuned_controller_has_knobs_and_does_not_wind_up_on_a_trimmed_limit():
    keys = {"numerator": [2], "denominator": [5, 1], "period_s": 0.5, "input_range": (0, 100)}
    tuned = fnc.tune(as_plant(keys), iterations=5).model
    ranges = dict.fromkeys(("gain", "integral", "damping", "kick"), (0, 2)) | {"max": (10, 100)}
    model, x = calibrated(tuned, ranges), RUN * 3 + 80
    assert model.tuning and not calibrated(tuned, {"gain": {"range": (0, 2), "value": 2}}).tuning
    np.testing.assert_allclose(model.evaluate(x), tuned.evaluate(x), atol=1e-9)
    running, y, seen = Running(model), 0.0, []
    running.set("max", 30)
    for reference in [150] * 100 + [40] * 30:
        seen.append(u := running(reference, y))
        y += (2 * u - y) * -np.expm1(-0.1)
    assert max(seen) == 30 and seen[101] < 20 and y == pytest.approx(40, abs=1)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"kq": (0, 1)}, "no number is named 'kq'"),
        ({"kp": (3, 4)}, "it is 2, outside its range"),
        ({"kp": (4, 0)}, "must rise"),
        ({"kp": 3}, "kp"),
        ({"kp": {"value": 2}}, "range"),
        ({"max": (0, 7)}, "within -4 to 6"),
        ({"kp": (0, 4), "command": {"kp": (0, 4)}}, "the same number"),
        ({"kp": (2, 2.000001)}, "too narrow"),
    ],
)
def test_bad_tables_are_refused(ranges, message):
    with pytest.raises(fnc.InputError, match=message):
        calibrated(pid(), ranges)
