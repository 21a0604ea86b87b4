import pytest

from fnc.verification.toolchain import Job, find_target, missing_tool
from tests.support import unavailable

EMULATED = ["cortex-m0", "cortex-m4", "rv32imc"]
CHIPS = [(name, compiler) for name in EMULATED for compiler in ("gcc", "zig")]
CHIPS += [("atmega328p", "gcc")]
EVERY = [("host", "gcc"), ("host", "zig"), *CHIPS]
# One for each way of running, with both compilers among them.
ENGINES = [("host", "zig"), ("cortex-m0", "gcc"), ("rv32imc", "zig"), ("atmega328p", "gcc")]

DRIVER = """
int32_t f(int32_t a, int32_t b);
void harness_reset(void) {}
void harness_case(const int32_t *in, int32_t *out) { out[0] = f(in[0], in[1]); }
"""


def on(pairs):
    return pytest.mark.parametrize("target", pairs, indirect=True, ids="-".join)


@pytest.fixture
def target(request, monkeypatch):
    name, compiler = request.param
    monkeypatch.setenv("FNC_COMPILER", compiler)
    target = find_target(name)
    if error := missing_tool(target):
        unavailable(str(error))
    return target


@pytest.fixture
def job_of(tmp_path):
    """A job whose library is the given C texts, and defines f(a, b)."""

    def make(*texts, driver=DRIVER, entry="f", words_out=1):
        sources = tuple(tmp_path / f"unit{number}.c" for number in range(len(texts)))
        for source, text in zip(sources, texts, strict=True):
            source.write_text(f"#include <stdint.h>\n{text}\n")
        return Job(sources, tmp_path, driver, entry, 2, words_out)

    return make
