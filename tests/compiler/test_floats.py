"""The calls in float, and conversions that need no double."""

import subprocess

import numpy as np
import pytest

import fnc
from fnc import control
from tests.support import tool

PORTS = {
    "plain": {"measurement": (0, 120), "limits": (0.1, 40), "valid": (1, 119), "safe": 0},
    "far": {"measurement": (101_000.3, 101_900.7), "limits": (-1, 1)},
    "angle": {"measurement": (-180, 180), "limits": (-12, 12), "wraps": True},
}
CALLS = """#include "m.h"
uint8_t step(m_state_t *s, const m_in_f_t *in, m_out_f_t *out) { return m_step_f(s, in, out); }
void start(m_state_t *s, const m_in_f_t *in, const m_out_f_t *now) { m_start_f(s, in, now); }
int code(float x) { return M_MEASUREMENT_CODE(x) + M_COMMAND_CODE(x); }
float value(int16_t code) { return M_COMMAND_VALUE(code); }
const m_in_t constant = {M_REFERENCE_CODE(7.5), M_MEASUREMENT_CODE(7)};
"""
MAIN = r"""#include <stdio.h>
#include "m.c"
int main(void) {
    m_state_t s; m_in_f_t in; m_out_f_t out;
    m_init(&s);
    while (scanf("%f %f", &in.reference, &in.measurement) == 2) {
        int flags = m_step_f(&s, &in, &out);
        printf("%.9g %d %d\n", out.command, flags & 8,
               M_MEASUREMENT_CODE_F(in.measurement) - M_MEASUREMENT_CODE(in.measurement));
    }
}"""


@pytest.fixture(scope="module", params=PORTS)
def generated(request, tmp_path_factory):
    ports = control.Ports(period_s=0.1, **PORTS[request.param])
    model = control.pid(ports, np.ptp(ports.limits) / ports.span)
    fnc.generate(model, folder := tmp_path_factory.mktemp("c"), name="m")
    return folder / "src", model


def test_they_give_the_models_values(generated, tmp_path):
    source, model = generated
    (low, high), output = model.inputs[1].range, model.outputs[0]
    x = np.random.default_rng(0).uniform(1.2 * low - 0.2 * high, 1.2 * high - 0.2 * low, (500, 2))
    x[:3, 1] = np.nan, np.inf, -np.inf
    x = x.astype(np.float32).astype(float)
    (tmp_path / "main.c").write_text(MAIN)
    flags = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover", f"-I{source}"]
    subprocess.run([tool("gcc"), *flags, "main.c"], cwd=tmp_path, check=True)
    text = subprocess.check_output(
        [tmp_path / "a.out"], input=" ".join(map(str, x.flat)), text=True
    )
    found, faults, gaps = np.array(text.split(), float).reshape(-1, 3).T
    np.testing.assert_allclose(found, model.evaluate(x)[:, 0], atol=1e-3 * output.span)
    assert faults[0] and not found[faults > 0].any() and np.abs(gaps).max() <= 1
    assert np.float32(found.max()) <= np.float32(output.range[1])


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_cortex_m4f_gets_no_double(generated, level, tmp_path):
    (tmp_path / "calls.c").write_text(CALLS)
    flags = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -ffreestanding -std=c99"
    flags += " -Wall -Wextra -Wconversion -pedantic -Werror -S -o -"
    command = [tool("arm-none-eabi-gcc"), *flags.split(), level, f"-I{generated[0]}", "calls.c"]
    assembly = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "vmul.f32" in assembly or "vfma.f32" in assembly or "vmla.f32" in assembly
    assert "__aeabi_" not in assembly
