"""Both sketches on a stand-in for Arduino's core, under UBSan, with any bytes on the link."""

import re
import struct

import numpy as np
import pytest

import fnc
from fnc.commissioning.recorder import recorder_of
from fnc.commissioning.running import read_built
from fnc.commissioning.session import Kind, floats
from fnc.project import read_project
from fnc.verification.deployment.frames import ANSWER, END, Frame, decode, encode
from tests.commissioning.support import HEATER, PID, project
from tests.compiler.library.test_sketch import ran

FAST = (HEATER[: HEATER.index("[plant]")] + PID).replace("kp = 1\n", "kp = 1\nperiod_s = 0.01\n")
ROOM = (0, 41)  # readings at A0 and A1: 20 degrees
ODD = [np.nan, np.inf, -np.inf, 1e38, -1e38, -1e-3, 1e-45, 80.01, 90.3, 100, 301, 0, 50, 79, 250]
SANITISED = ("-O1", "-fsanitize=address,bounds")


def hostile(model, rng, count):
    """Sound frames of any kind, index and size, among damaged ones and noise."""
    stream = b""
    for number in range(count):
        kind = rng.choice([*Kind, Kind.PLAN, Kind.PLAN, Kind.RUN, Kind.RUN, rng.integers(256)])
        index = rng.choice([0, 0, 1, 1, 2, 4, 5, 255])
        size = rng.choice([1, 1, 2 * index % 64, 2 * index % 64, 0, 9])
        words = rng.choice(ODD, size)
        if kind == Kind.PLAN:
            words[::2] = 0  # each move is due at once
        frame = bytearray(encode(Frame(kind, index, number, model, floats(*words))))
        if rng.random() < 0.2:
            frame[rng.integers(len(frame))] ^= 1 << rng.integers(8)
        stream += frame + rng.bytes(rng.choice([0, 0, 0, 3, 200]))
    return stream


def answers(found):
    frames = filter(None, map(decode, found.sent.split(END)))
    return [frame for frame in frames if frame.kind != Kind.SAMPLE | ANSWER]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = project(tmp_path_factory.mktemp("pid"), FAST)
    fnc.generate(folder, folder / "build")
    return read_built(folder)


def test_no_bytes_move_a_controller_past_its_limits_or_delay_it(built, tmp_path):
    heard = hostile(built.model, np.random.default_rng(0), 3000)
    found = ran(built.folder, [ROOM] * 2000, tmp_path, *SANITISED, heard=heard)
    assert min(found.duties) == 0 and 200 < max(found.duties) <= 204  # 80%
    assert {frame.count for frame in answers(found)} == {0, 1}
    assert not {"BLOCKED", "Late: a step took longer than the period"} & {*found.messages}


def test_no_bytes_move_an_experiment_past_its_limits(tmp_path):
    recorder = recorder_of(read_project(project(tmp_path, FAST)), 0.01)
    plan = struct.pack("<If", 0, recorder.limits["command"][1])
    first = Frame(Kind.RUN, 0, 0, recorder.model), Frame(Kind.PLAN, 1, 0, recorder.model, plan)
    heard = b"".join(map(encode, first)) + bytes(300)
    heard += hostile(recorder.model, np.random.default_rng(1), 3000)
    with recorder.sketch.on_disk() as folder:
        sketch = folder / "Record.ino"
        found = ran(tmp_path, [ROOM] * 2000, tmp_path, *SANITISED, heard=heard, sketch=sketch)
    assert (min(found.duties), max(found.duties), found.duties[-1]) == (0, 229, 0)
    assert len(set(found.duties)) > 2 and "BLOCKED" not in found.messages


def test_a_damaged_frame_or_another_models_does_nothing(built, tmp_path):
    def order(model):
        return encode(Frame(Kind.SET_INPUT, 0, 7, model, floats(200)))

    sound, heard = order(built.model), order(built.model ^ 1)
    for bit in range(8, 8 * len(sound) - 8):
        heard += (int.from_bytes(sound, "little") ^ 1 << bit).to_bytes(len(sound), "little")
    found = ran(built.folder, [ROOM] * 40, tmp_path, heard=heard)
    assert not any(found.duties) and not answers(found)
    assert found.messages == ["Not set: reference, so the outputs are safe"]
    assert ran(built.folder, [ROOM] * 40, tmp_path, heard=heard + sound).duties[-1] == 204


def test_with_no_one_listening_it_writes_for_the_plotter(tmp_path):
    text = FAST.replace("[record]", "reference.setpoint = 20.5\n[record]")
    fnc.generate(project(tmp_path, text.replace("[0, 500]", "[-250, 250]")), tmp_path / "c")
    lines = ran(tmp_path / "c", [(0, 553)] * 50 + [(0, 500)] * 20, tmp_path).sent.decode().split()
    assert all(re.fullmatch(r"(\w+:-?\d+(\.\d+)?,){3}flags:\d+", line) for line in lines[:-1])
    assert lines[0].startswith("reference:20.50,measurement:20.28,command:0.2")
    assert lines[-2] == "reference:20.50,measurement:-5.62,command:0.000,flags:8"
    assert 12 <= len(lines) <= 15
