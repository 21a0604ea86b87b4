import pytest

from fnc.base.errors import InputError, MissingToolError, VerificationError
from fnc.verification.toolchain import (
    Count,
    all_targets,
    budget_problems,
    call_time,
    find_target,
    load,
    missing_tool,
    survey_tools,
)
from tests.support import unavailable

PLAIN = "int32_t f(int32_t a, int32_t b) { volatile int32_t x[40]; return x[a] = b; }"
ARM = """description = ""
[processor]
architecture = "arm"
model = "cortex_m3"
zig_cpu = "cortex_m3"
gcc_flags = ["-mcpu=cortex-m3", "-mthumb"]
"""
BOARD = 'description = ""\ncore = "nucleo-f401re"\n'


def own_target(folder, text):
    (folder / "target.toml").write_text(text)
    return find_target(str(folder))


def test_the_targets_that_come_with_fnc():
    found = {
        each.name: (each.cost_unit, each.flash_bytes, each.ram_bytes) for each in all_targets()
    }
    assert found["host"] == (None, None, None)
    assert found["cortex-m0"] == found["cortex-m4"] == found["rv32imc"]
    assert found["rv32imc"] == ("instructions", None, None)
    assert found["atmega328p"] == ("cycles", 32768, 2048)
    assert found["uno"] == ("cycles", 32256, 2048)
    assert find_target("uno").core == "atmega328p"


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'cortex-m0'"):
        find_target("Cortex_M0")
    for name in ("", "x" * 5000, "a\0b"):
        with pytest.raises(InputError, match="the choices are"):
            find_target(name)


def test_a_users_board_has_its_own_limits(tmp_path, job_of):
    board = own_target(tmp_path, 'description = "Mine"\ncore = "cortex-m0"\nram_bytes = 100')
    with load(job_of(PLAIN), board) as machine, pytest.raises(VerificationError, match="has 100"):
        machine.measure([[1, 2]])


def test_a_board_takes_what_it_does_not_give_from_the_one_it_builds_on():
    uno, old = find_target("uno"), find_target("nano-old")
    assert (old.core, old.board_source, old.firmware) == (uno.core, uno.board_source, uno.firmware)
    assert (old.name, old.flash_bytes, old.flash.baud) == ("nano-old", 30720, 57600)


@pytest.mark.parametrize("name", ["mega2560", "nucleo-f103rb"])
def test_the_cores_that_only_boards_use_run(name, job_of):
    if error := missing_tool(find_target(name)):
        unavailable(str(error))
    with load(job_of(PLAIN), find_target(name)) as machine:
        assert machine.run([[1, 2]]).tolist() == [[2]]
        assert 160 <= machine.measure([[1, 2]]).stack_bytes < 200


def test_a_budget_is_met_up_to_its_last_byte_and_cycle():
    uno = find_target("uno")
    assert budget_problems(uno, 0.001, 32256, 2048, Count(16000, "cycles", "proved")) == []
    flash, ram, time = budget_problems(uno, 0.001, 32257, 2049, Count(16001, "cycles", "proved"))
    assert "32,257 bytes of flash, and uno has 32,256" in flash
    assert "2,049 bytes of RAM, and uno has 2,048" in ram
    assert "period of 1 ms on uno: a step takes up to 16,001 cycles (proved)" in time
    assert all(problem.endswith("would help") for problem in (flash, ram, time))


@pytest.mark.parametrize(
    ("board", "cycles_in_1_ms", "assumed"),
    [
        ("microbit", 16_000, "at 16 MHz. "),
        ("nucleo-f103rb", 24_000, "at 72 MHz, if every cycle waits 2 more for the flash"),
        ("nucleo-f401re", 28_000, "at 84 MHz, if every cycle waits 2 more for the flash"),
        ("hifive1-revb", 16_000, "at 16 MHz, the test firmware's clock"),
    ],
)
def test_a_count_is_judged_only_where_it_holds(board, cycles_in_1_ms, assumed):
    def on_the_chip(cycles):
        count = Count(cycles, "cycles", "measured on the chip")
        return budget_problems(find_target(board), 0.001, None, None, count)

    def proved(cycles):
        return budget_problems(
            find_target(board), 0.001, None, None, Count(cycles, "cycles", "proved")
        )

    for judge in (on_the_chip, proved):
        assert judge(cycles_in_1_ms) == [] and len(judge(cycles_in_1_ms + 1)) == 1
    assert assumed in on_the_chip(cycles_in_1_ms + 1)[0]


def test_a_board_that_runs_slower_waits_less(tmp_path):
    toml = 'description = ""\ncore = "nucleo-f103rb"\nclock_hz = 48_000_000'
    (tmp_path / "target.toml").write_text(toml)
    assert call_time(find_target(tmp_path), Count(24_000, "cycles", "proved")).seconds == 0.001


def test_what_a_budget_can_and_cannot_know():
    count = Count(32000, "instructions", "measured in a simulator")
    [problem] = budget_problems(find_target("microbit"), 0.001, 1, 1, count)
    assert "32,000 instructions (measured in a simulator), which is 2 ms at 16 MHz" in problem
    assert "instructions are not cycles" in problem
    assert budget_problems(find_target("cortex-m0"), 1e-9, 10**9, 10**9, count) == []
    assert budget_problems(find_target("host"), 1e-9, None, None, None) == []
    assert "tables only from" in budget_problems(find_target("mega2560"), None, 70000, 1, None)[0]


def test_a_users_core_runs(tmp_path, job_of):
    with load(job_of(PLAIN), own_target(tmp_path, ARM)) as machine:
        assert machine.run([[1, 2]]).tolist() == [[2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("description = ", "line 1|end of document"),
        ('description = ""', "either 'core'"),
        ('description = ""\ncore = "atmega328"', "did you mean 'atmega328p'"),
        ('description = ""\ncore = "uno"\nram_bytes = 0', "ram_bytes: .*greater than 0"),
        ('description = ""\ncore = "uno"\nram = 9', "ram: Extra"),
        (ARM.replace("-mthumb", "-wrapper"), r"gcc_flags\[1\]"),
        (ARM.replace('zig_cpu = "cortex_m3"', ""), "needs 'zig_cpu'"),
        (ARM + "[firmware]\nclock_hz = 1", r"needs a board\.c"),
        (ARM + '[flash]\ntool = "pyocd"\nchip = "x"', r"need \[firmware\]"),
        (BOARD + "[firmware]\nclock_hz = 1", "needs 'flash_start'"),
        (BOARD + '[flash]\ntool = "sh"', "'avrdude', 'openocd', 'pyocd'"),
        (BOARD + '[flash]\ntool = "openocd"\nscripts = ["board/../../x.cfg"]', "scripts"),
        (BOARD + '[flash]\ntool = "pyocd"\nchip = "--script"', "chip"),
        (BOARD + '[flash]\ntool = "avrdude"\nprogrammer = "x"\nbaud = 1', "not for the arch"),
        (BOARD + '[flash]\ntool = "uf2"\nboard_id = "x"', 'uf2 needs image = "rp2040"'),
        (BOARD + '[arduino]\nfqbn = "--help"', "fqbn"),
        (BOARD + '[simulator]\nprogram = "qemu"\nmachine = "virt,dumpdtb=x"', "machine"),
    ],
)
def test_a_bad_target_file_names_the_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=rf"target\.toml: .*({message})"):
        own_target(tmp_path, text)


def test_missing_tools(tmp_path, monkeypatch, job_of):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FNC_COMPILER", raising=False)
    tools = {tool.name: tool for tool in survey_tools()}
    assert tools["zig"].version
    assert {"host", "cortex-m0", "cortex-m4", "rv32imc"} <= set(tools["zig"].runnable)
    assert not tools["avr-gcc"].present
    assert "uno" in tools["avr-gcc"].targets
    assert tools["avr-gcc"].runnable == ()
    assert not any(tools[name].present for name in ("avrdude", "openocd", "qemu-system-arm"))
    assert tools["pyocd"].targets == ("microbit",)
    assert tools["qemu-system-riscv32"].targets == ("hifive1-revb",)
    with pytest.raises(MissingToolError, match="apt install"), load(job_of(), find_target("uno")):
        pass


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [("gcc", MissingToolError, "gcc-arm-none-eabi"), ("clang", InputError, "gcc or zig")],
)
def test_a_forced_compiler_is_not_replaced(choice, error, message, tmp_path, monkeypatch, job_of):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("FNC_COMPILER", choice)
    with pytest.raises(error, match=message), load(job_of(), find_target("cortex-m0")):
        pass
