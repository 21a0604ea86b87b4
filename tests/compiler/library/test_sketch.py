"""The control sketch, unedited: on a stand-in for Arduino's core, and on the real one in simavr."""

import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from intelhex import IntelHex

import fnc
from fnc.verification.toolchain.loading import require_simulator
from tests.compiler.library.samples import PERIOD_S, pid, sample
from tests.compiler.library.support import built_for_uno, run
from tests.verification.deployment.support import board

BENCH = Path(__file__).with_name("bench")
LIMITED = """name = "m"
[controller]
type = "pid"
kp = 2
ki = 0.2
period_s = 0.01
measurement = [0, 120]
limits = [0, 40]
[signals]
"""
PERCENT = "command = { counts = [0, 1023], full_scale = [0, 100] }\n"
# y is 10 x.
LINE = """name = "m"
[design]
inference = "sugeno"
rules = ["if x is T1 then y is T1", "if x is T2 then y is T2"]
inputs.x = { range = [0, 10], terms = 2 }
outputs.y = { range = [0, 100], terms = 2 }
[signals]
"""
FAULT = "Fault: a sensor has failed, so the outputs are safe"


class Ran(NamedTuple):
    times: list[int]  # of each write, in microseconds
    pins: list[int]
    duties: list[int]
    messages: list[str]
    sent: bytes  # on the link


def generated(text, folder):
    (folder / "fnc.toml").write_text(text, encoding="utf-8")
    fnc.generate(folder, folder / "c")
    return folder / "c"


def ran(folder, readings, scratch, *options, period_s=0.01, heard=b"", sketch=None):
    """One step for each row of readings. The first writes are those of setup."""
    rows = ",".join("{" + ",".join(map(str, np.atleast_1d(row))) + "}" for row in readings)
    library = []
    for source in folder.glob("src/*.c"):
        run("gcc", "-c", source, "-o", "library.o", cwd=scratch)
        library = ["-I", folder / "src", "library.o"]
    run(
        *("g++", "-Wall", "-Wextra", "-Werror", "-fsanitize=undefined,float-cast-overflow"),
        *("-fno-sanitize-recover", f"-DREADINGS={rows}", f"-DPERIOD={1e6 * period_s}", *options),
        *("-include", BENCH / "Arduino.h", *library),
        *("-x", "c++", sketch or folder / "examples/Control/Control.ino"),
        cwd=scratch,
    )
    done = subprocess.run(scratch / "a.out", input=heard, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    lines = done.stdout.decode().splitlines()
    writes = [list(map(int, line.split())) for line in lines if line[-1].isdigit()]
    messages = [line.split(" ", 1)[1] for line in lines if not line[-1].isdigit()]
    return Ran(*map(list, zip(*writes, strict=True)), messages, done.stderr)


def wiring(folder):
    """The comment at the top, on one line."""
    text = (folder / "examples/Control/Control.ino").read_text(encoding="utf-8")
    return " ".join(text.partition("#include")[0].replace("//", "").split())


def test_it_keeps_its_period_and_drives_what_the_controller_says(tmp_path):
    found = ran(sample("pid"), [(1023, 512)] * 100, tmp_path, period_s=PERIOD_S)
    times = np.array(found.times[1:])
    assert np.abs(times - times[0] - 1e6 * PERIOD_S * np.arange(100)).max() <= 7
    assert (set(found.pins), found.duties[0], found.messages) == ({9}, 0, [])
    drive = pid().evaluate([[10, 10 * 512 / 1023]] * 100)[:, 0]
    assert np.ptp(drive) > 5
    assert np.abs(found.duties[1:] - 25.5 * drive).max() < 0.6


@pytest.mark.parametrize(
    ("port", "rest", "limit"),
    [
        ("counts = [0, 1023], full_scale = [0, 100]", 0, 102),
        ("counts = [0, 255], full_scale = [0, 100]", 0, 102),
        ("counts = [0, 100], full_scale = [0, 100]", 0, 102),
        ("counts = [0, 65535], full_scale = [0, 100]", 0, 102),
        ("counts = [1023, 0], full_scale = [0, 100]", 255, 153),
        ("counts = [-1000, 1000], full_scale = [-100, 100]", 128, 179),
        ("counts = [51, 255], full_scale = [0, 100]", 51, 132),
        ("full_scale = [0, 100]", 0, 102),
        ("counts = [0, 200]", 0, 200),
        ("", 0, 255),
    ],
)
def test_a_limit_is_its_share_of_the_full_scale(port, rest, limit, tmp_path):
    folder = generated(f"{LIMITED}command = {{ {port} }}", tmp_path)
    assert ran(folder, [(1023, 0), (0, 1023)], tmp_path).duties == [rest, limit, rest]
    assert f"it is 0: duty {rest}." in wiring(folder)
    assert ("zero is duty 128, NOT a low pin" in wiring(folder)) == (rest == 128)


@pytest.mark.parametrize(
    ("port", "duties"),
    [
        ("counts = [0, 255], full_scale = [0, 100], safe = 0", [0, 102, 26, 0]),
        ("full_scale = [0, 100], safe = 100", [255, 102, 26, 255]),
        ("counts = [1000, 4000], safe = 0", [0, 255, 64, 0]),
        ("safe = 0", [0, 255, 64, 0]),
    ],
)
def test_a_safe_value_outside_the_limits_reaches_the_pin(port, duties, tmp_path):
    text = LIMITED.replace("[0, 40]", "[10, 40]")
    folder = generated(f"{text}measurement.valid = [0, 119]\ncommand = {{ {port} }}", tmp_path)
    assert ran(folder, [(1023, 0), (0, 1000), (0, 1023)], tmp_path).duties == duties
    assert f": duty {duties[0]}." in wiring(folder)


def test_rounding_noise_gives_a_pin_no_sign(tmp_path):
    """The first release saved the whole counts within the limits, and no full scale."""
    model = pid()
    output = model.outputs[0].replace(range=(10.196078431372548, 40), counts=(26, 102))
    fnc.generate(model.replace(outputs=[output]), tmp_path)
    assert "duty 0 is 0, and duty 255 is 100. At the start" in wiring(tmp_path)


def test_an_output_is_scaled_by_its_declared_range_however_far_the_rules_reach(tmp_path):
    text = LINE.replace("100], terms = 2", "100], terms = { T1 = -50, T2 = 200 }")
    folder = generated(text, tmp_path)
    assert ran(folder, [0, 204, 409, 1023], tmp_path).duties == [0, 0, 0, 127, 255]


@pytest.mark.parametrize(
    ("port", "ends"),
    [
        ("", (0, 10)),
        ("full_scale = [-5, 20]", (-5, 20)),
        ("counts = [0, 1023]", (0, 10)),
        ("counts = [0, 255]", (0, 10)),
        ("counts = [0, 4095], full_scale = [0, 25]", (0, 25)),
        ("counts = [0, 65535], full_scale = [0, 25]", (0, 25)),
        ("counts = [4095, 0]", (10, 0)),
        ("counts = [-32768, 32767]", (0, 10)),
        ("counts = [0, 3300]", (0, 10)),
        ("counts = [0, 620]", (0, 16.5)),
        ("counts = [819, 4095]", (-2.5, 10)),
    ],
)
def test_a_reading_spans_the_full_scale_on_any_converter(port, ends, tmp_path):
    folder = generated(f"{LINE}x = {{ {port} }}", tmp_path)
    assert "0 V is {:g}, and full scale is {:g}.".format(*ends) in wiring(folder)
    for top, options in ((1023, ()), (4095, ("-DARDUINO_ARCH_ESP32",))):
        readings = np.linspace(0, top, 12).astype(int)
        right = 25.5 * np.interp(readings, (0, top), ends).clip(0, 10)
        assert np.abs(ran(folder, readings, tmp_path, *options).duties[1:] - right).max() < 1


@pytest.mark.parametrize("counts", ["", ", counts = [0, 1023]"])
def test_a_fault_gives_the_safe_duty_and_a_message_now_and_then(counts, tmp_path):
    folder = generated(f"{LINE}x = {{ valid = [1, 10]{counts} }}\ny.safe = 80", tmp_path)
    found = ran(folder, [103, 1023, *[102] * 60, 512], tmp_path)
    assert found.duties == [204, 26, 255, *[204] * 60, 128]
    assert found.messages == [FAULT] * 2


def many(inputs, outputs):
    return fnc.design(
        inputs={name: {"range": (0, 1), "terms": 2} for name in inputs},
        outputs={name: {"range": (0, 1), "terms": 2, "safe": 0.2} for name in outputs},
        rules=[f"if {inputs[0]} is T{k} then {name} is T{k}" for name in outputs for k in (1, 2)],
        inference="sugeno",
    )


@pytest.mark.parametrize(("inputs", "outputs"), [("abcdefg", "y"), ("a", "tuvwxyz")])
def test_a_board_with_too_few_pins_stays_safe_and_says_why(inputs, outputs, tmp_path):
    fnc.generate(many(inputs, outputs), tmp_path / "c")
    found = ran(tmp_path / "c", [1023] * 3, tmp_path)
    assert (set(found.duties), max(found.pins)) == ({51}, 9 if outputs == "y" else 11)
    assert found.messages == ["This board has too few pins: the outputs are safe"]


@pytest.mark.parametrize("name", ["state", "full", "Drive"])
def test_the_users_names_cannot_collide_with_the_sketchs(name, tmp_path):
    model = many(["round", "value", "input"], ["bit", "safe", "reading"])
    odd = model.inputs[0].replace(unit="\\\n#error */")
    fnc.generate(model.replace(inputs=(odd, *model.inputs[1:])), tmp_path / "c", name=name)
    assert ran(tmp_path / "c", [1023], tmp_path).duties == [51] * 3 + [255] * 3


def test_it_runs_on_an_uno(tmp_path):
    simavr = require_simulator(board("uno"))
    folder = generated(f"{LIMITED}{PERCENT}measurement.valid = [1, 119]", tmp_path)
    image = IntelHex(str(built_for_uno(folder / "m.zip", "Control", tmp_path))).tobinstr()
    run("gcc", f"-I{simavr.headers}", BENCH / "uno.c", simavr.library, "-o", "uno", cwd=tmp_path)
    millivolts = "5000 100   5000 0   5000 100   0 4000"
    output = subprocess.check_output([tmp_path / "uno", *millivolts.split()], input=image)
    lines = output.decode().splitlines()
    assert [line for line in lines if "flags:" not in line] == ["102", FAULT, "0", "102", "0"]
    assert "reference:120.00,measurement:2.35,command:39.980,flags:12" in lines
