"""Users edit the files. Whatever they write gets a message."""

import os

import pytest

from fnc.base.errors import VerificationError
from fnc.verification.toolchain import compilers, load
from tests.verification.toolchain.conftest import DRIVER, ENGINES, EVERY, on

PLAIN = "int32_t f(int32_t a, int32_t b) { return a; }"


def failure(job, target, action="run"):
    with pytest.raises(VerificationError) as caught, load(job, target) as machine:
        getattr(machine, action)([[0, 0], [0, 1], [7, -3], [0, 0]])
    return str(caught.value)


def on_seven(statement, before=""):
    return (
        f"{before}\nint32_t f(int32_t a, int32_t b) {{ if (a == 7) {{ {statement} }} return b; }}"
    )


@on(EVERY)
def test_a_compile_error_gives_the_compilers_message(target, job_of):
    message = failure(job_of(on_seven("return mistyped;")), target)
    assert "unit0.c:3" in message
    assert "mistyped" in message


@on(EVERY)
def test_a_missing_function_is_named(target, job_of):
    assert "absent" in failure(job_of(on_seven("absent();", "void absent(void);")), target)


@on(ENGINES)
def test_a_missing_entry_or_file_is_named(target, job_of):
    job = job_of("int other;")
    assert "f" in failure(job, target).split()
    job.sources[0].unlink()
    assert "unit0.c" in failure(job, target)


@on(ENGINES)
@pytest.mark.parametrize(
    ("statement", "before", "cause"),
    [
        ("for (;;) {}", "", "endless loop"),
        ("nowhere();", "void (*volatile nowhere)(void);", "crashed"),
        ("*stray = 1;", "char *volatile stray = (char *)-16;", "crashed"),
        ("dive();", "int dive(void) { volatile int x[9] = {0}; return dive() + x[1]; }", ""),
    ],
    ids=["loop", "jump", "write", "recursion"],
)
def test_a_case_that_never_returns_is_named(target, statement, before, cause, job_of):
    message = failure(job_of(on_seven(statement, before)), target)
    assert "in case 2 (inputs 7, -3)" in message
    assert (cause or ("crashed" if target.name == "host" else "overflowed a stack")) in message


@on(ENGINES)
def test_a_fault_in_the_reset(target, job_of):
    driver = DRIVER.replace("{}", "{ void (*volatile nowhere)(void) = 0; nowhere(); }")
    assert "before the first case" in failure(job_of(PLAIN, driver=driver), target)


@pytest.mark.parametrize(
    ("target", "statement"),
    [
        (("host", "gcc"), "void _Exit(int); _Exit(0);"),
        (("cortex-m0", "gcc"), '__asm__ volatile("wfi");'),
        (("cortex-m0", "gcc"), '__asm__ volatile("bkpt");'),
        (("rv32imc", "gcc"), '__asm__ volatile("wfi");'),
        (("rv32imc", "gcc"), "__builtin_trap();"),
        (("atmega328p", "gcc"), '__asm__ volatile("sei\\nsleep");'),
        (("atmega328p", "gcc"), "__builtin_trap();"),
    ],
    indirect=["target"],
)
def test_stopping_early_is_no_pass(target, statement, job_of):
    assert "in case 2" in failure(job_of(on_seven(statement)), target)


@on(ENGINES[1:])
def test_a_cost_needs_exactly_one_call(target, job_of):
    job = job_of(PLAIN, driver=DRIVER.replace("out[0] =", "if (in[1]) out[0] ="))
    assert "called f 0 times" in failure(job, target, "measure")


@on(EVERY[:2])
@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_compiler_that_hangs_is_ended(target, job_of, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe.h")
    monkeypatch.setattr(compilers, "COMPILE_SECONDS", 0.3)
    assert "did not finish" in failure(job_of('#include "pipe.h"'), target)
