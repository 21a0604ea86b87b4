import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import fnc
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.library.folder import read_folder
from fnc.compiler.library.selftest import trial_codes
from fnc.loop.running import run_loop
from fnc.plants import Plant, Scenario
from fnc.verification.deployment.bench import Bench
from fnc.verification.deployment.flashing import flash_command
from fnc.verification.deployment.link import Link
from fnc.verification.deployment.simulators import simulated_board
from fnc.verification.toolchain import all_targets, find_target, load
from fnc.verification.toolchain.tools import GCC
from tests.compiler.library.samples import PERIOD_S, copy_of, sample, spoil
from tests.compiler.support import fixed
from tests.support import ROOT, tool
from tests.verification.deployment.support import board

BOARDS = [
    target.name
    for target in all_targets()
    if target.board_source and target.board_source.parent == target.folder
]


@pytest.mark.parametrize(
    ("name", "compiler", "model"),
    [
        ("mega2560", "gcc", "pid"),
        ("microbit", "gcc", "pid"),
        ("nucleo-f103rb", "gcc", "hold"),
        ("microbit", "zig", "fan"),
        ("hifive1-revb", "zig", "hold"),
        ("bluepill", "gcc", "pid"),
        ("pico", "zig", "pid"),
    ],
)
def test_the_firmware_boots_and_gives_the_references_bits(name, compiler, model, monkeypatch):
    monkeypatch.setenv("FNC_COMPILER", compiler)
    is_timed = board(name).simulator.program != "qemu"
    run, answers = Link.run, []
    monkeypatch.setattr(Link, "run", lambda *given: answers.append(run(*given)) or answers[-1])
    result = fnc.deploy(sample(model), target=name, simulate=True, vectors=100)
    assert len({time for _, times in answers for time in times}) > 1  # the stopwatch runs
    assert (result.verified, result.vectors, result.mismatches) == (True, 100, 0)
    assert (result.cycles is not None) == is_timed
    assert 30 < result.stack_bytes < 400
    assert f"on a simulated {name}, not a board" in str(result)


def test_avrdude_flashes_an_uno_at_the_port_given(deploy, tmp_path):
    folder = copy_of("hold", tmp_path)
    with simulated_board(board("uno")) as port:
        status, out, err = deploy(folder, "uno", "--port", port, "--json")
    report = json.loads(out)
    assert (status, report["verified"], report["vectors"], report["mismatches"]) == (
        0,
        True,
        1000,
        0,
    )
    assert f"replacing the program of the uno at {port} with test firmware" in err


def test_an_uno_times_and_measures_itself_as_the_simulator_does(tmp_path):
    """A loop takes some steps past the 16 bits of the timer, and an array deepens the stack."""
    folder = copy_of("fan", tmp_path)
    source = folder / "src/fan.c"
    slow = "volatile uint8_t pad[300]; for (uint16_t i = 0; i < (in->heat & 16383); i++) pad[0]++;"
    before, _, after = source.read_text().rpartition("return flags;")
    source.write_text(f"{before}{slow} return flags;{after}")
    bench = Bench(folder, board("uno"), simulate=True)
    cases = cases_for(
        bench.library.lowered, trial_codes(bench.library.model, bench.library.lowered.inputs, 40)
    )
    with load(bench.job, bench.target) as machine:
        costs = machine.measure(cases)
    with bench.connected(None) as link:
        cycles = link.run(cases)[1]
        stack, spare = link.stack()
    overflows = costs.per_case // 2**16
    assert overflows.min() == 0 < overflows.max()
    extra = cycles - costs.per_case  # the call, and an interrupt for each overflow
    assert np.all((extra > 0) & (extra <= 16 + 50 * overflows))
    assert 300 < costs.stack_bytes < stack < costs.stack_bytes + 64
    assert bench.built.static_ram_bytes + stack + spare == 2048


def test_a_chip_controls_a_plant_as_the_reference_does():
    plant = Plant(numerator=(1,), denominator=(0.2, 1), period_s=PERIOD_S)
    scenarios = {
        "step": Scenario(reference=6, duration_s=2, noise=0.01),
        "again": Scenario(reference=2, duration_s=0.5),
    }
    board("hifive1-revb")
    choices = {"simulate": True, "vectors": 10, "plant": plant, "scenarios": scenarios}
    result = fnc.deploy(sample("pid"), target="hifive1-revb", **choices)
    assert (result.verified, result.vectors) == (True, 10 + 100 + 25)
    for name, scenario in scenarios.items():
        theirs = run_loop(fixed(read_folder(sample("pid")).lowered), plant, scenario)
        assert np.array_equal(result.loops[name].output, theirs.output)
    assert result.loops["step"].output[-1] > 4
    assert json.loads(json.dumps(result.as_json(), allow_nan=False))["loops"]["step"]["iae"] > 0


def test_a_plant_from_a_file_runs_its_scenarios(deploy, tmp_path):
    board("microbit")
    (tmp_path / "fnc.toml").write_text(
        f"version = 1\n[plant]\nnumerator = [1]\ndenominator = [0.2, 1]\nperiod_s = {PERIOD_S}\n"
        "[tune]\n[scenarios.rise]\nreference = 5\nduration_s = 0.4\n"
    )
    options = ("--simulate", "--vectors", 1, "--plant", tmp_path)
    status, out, _ = deploy(sample("pid"), "microbit", *options)
    assert status == 0
    assert "rise: 20 of them" in out


def test_a_plant_that_does_not_suit_is_refused_before_the_board_is_touched(tmp_path):
    plant = Plant(numerator=(1,), denominator=(1, 1), period_s=1)
    for model, message in (("pid", "the plant's is 1"), ("fan", "is not a controller")):
        with pytest.raises(fnc.InputError, match=message):
            fnc.deploy(sample(model), target="uno", port=str(tmp_path / "none"), plant=plant)


def test_wrong_c_fails_on_the_chip(deploy, tmp_path):
    board("microbit")
    spoil(folder := copy_of("fan", tmp_path))
    status, out, err = deploy(folder, "microbit", "--simulate", "--vectors", 50)
    assert status == 1
    assert "FAILED" in out
    assert "for out.speed and the reference" in err


@pytest.mark.parametrize("name", BOARDS)
def test_a_dry_run_builds_what_binutils_would(name, deploy, tmp_path, monkeypatch):
    monkeypatch.setenv("FNC_COMPILER", "gcc")
    monkeypatch.setattr("fnc.verification.deployment.bench.open_port", None)
    prefix = GCC[find_target(name).processor.architecture].name.removesuffix("gcc")
    size, objcopy = tool(f"{prefix}size"), tool(f"{prefix}objcopy")
    status, out, _ = deploy(copy_of("pid", tmp_path), name, "--dry-run", "--json")
    report = json.loads(out)
    assert (status, report["verified"], report["mismatches"]) == (0, False, None)
    elf, hexadecimal, binary, *for_rom = map(Path, report["files"])
    text, data, bss = map(int, subprocess.check_output([size, elf]).splitlines()[1].split()[:3])
    assert (report["flash_bytes"], report["static_ram_bytes"]) == (text + data, data + bss)
    for source in ([elf], ["-I", "ihex", hexadecimal]):
        subprocess.run([objcopy, "-O", "binary", *source, tmp_path / "theirs"], check=True)
        assert (tmp_path / "theirs").read_bytes() == binary.read_bytes()
    flashed = for_rom[0] if for_rom else binary if name == "bluepill" else hexadecimal
    assert flashed.name in " ".join(report["flash_command"])


def test_the_printed_command_flashes_a_board(deploy, tmp_path):
    folder = copy_of("fan", tmp_path / "it's a folder")
    with simulated_board(board("nano-old")) as port:
        out = deploy(folder, "nano-old", "--dry-run", "--port", port)[1]
        assert "nothing was flashed or run" in out
        line = next(line for line in out.splitlines() if line.startswith("Flash command"))
        _, place, _, *command = shlex.split(line.removeprefix("Flash command"))
        subprocess.run(command, cwd=place, check=True, capture_output=True, timeout=120)
        assert fnc.deploy(folder, target="nano", port=port, flash=False, vectors=10).verified


@pytest.mark.parametrize("name", ["nucleo-f103rb", "nucleo-f401re", "hifive1-revb", "ST-LINK"])
def test_openocd_accepts_the_command_up_to_where_it_would_look_for_a_probe(name, tmp_path):
    if name == "ST-LINK":  # the manual's Blue Pill
        page = (ROOT / "docs/boards.md").read_text("utf-8")
        (tmp_path / "target.toml").write_text(page.split("stlink/target.toml")[1].split("```")[0])
        name = tmp_path
    stop = "proc init {} {echo {would open the probe}; exit}"
    command = [tool("openocd"), "-c", stop, *flash_command(find_target(name), "x", None, "123")[1:]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert "would open the probe" in done.stderr
    assert "Error" not in done.stderr.partition("would open the probe")[0]


def test_a_users_own_board_deploys(tmp_path):
    board("nucleo-f401re")
    own = Path(shutil.copytree(ROOT / "targets/nucleo-f401re", tmp_path / "our board"))
    with (own / "board.c").open("a") as file:  # the start-up code must give this its value
        file.write("volatile uint32_t mark = 0x12345678;\n")
    source = (own / "board.c").read_text()
    waiting = "extern volatile uint32_t mark; while (mark != 0x12345678) {} usart2_init();"
    (own / "board.c").write_text(source.replace("usart2_init();", waiting))
    folder = copy_of("fan", tmp_path)
    assert fnc.deploy(folder, target=str(own), simulate=True, vectors=10).verified
    assert fnc.deploy(folder, target=str(own), dry_run=True).files[0].parent.name == "our_board"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child's life to ours")
def test_a_simulator_does_not_outlive_a_killed_fnc(tmp_path):
    script = """if True:
        import pathlib, sys, time
        from fnc.verification.toolchain.processes import running
        idle = [sys.executable, "-c", "import time; time.sleep(600)"]
        with running(idle, pathlib.Path(), sys.stdin, pathlib.Path("log")) as child:
            print(child.pid, flush=True)
            time.sleep(600)
    """
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as parent:
        status = Path(f"/proc/{int(parent.stdout.readline())}/cmdline")
        os.kill(parent.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while status.exists() and status.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.01)
