"""The Pico: its UF2 file, its drive, and its USB port, in rp2040js."""

import json
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

import fnc
from fnc.compiler.accuracy.dynamic.sequences import cases_for
from fnc.compiler.library.selftest import trial_codes
from fnc.verification.deployment import link, ports
from fnc.verification.deployment.bench import Bench
from fnc.verification.deployment.boot_images import checked_loader
from fnc.verification.deployment.firmware import Built
from fnc.verification.deployment.simulators import simulated_board
from fnc.verification.toolchain import load
from fnc.verification.toolchain.tools import find_rp2040js
from tests.compiler.library.samples import copy_of, sample
from tests.support import tool
from tests.verification.deployment.support import board


def test_the_loaders_crc_is_the_catalogues_mpeg_2():
    assert checked_loader(b"123456789....") == b"123456789" + (0x0376E6E7).to_bytes(4, "little")


def test_a_pico_times_itself_as_arms_timings_do():
    bench = Bench(sample("fan"), board("pico"), simulate=True)
    library = bench.library
    cases = cases_for(library.lowered, trial_codes(library.model, library.lowered.inputs, 50))
    with load(bench.job, bench.target) as machine:
        expected = machine.measure(cases).most_cycles
    with bench.connected(None) as connection:
        assert connection.run(cases)[1].max() == pytest.approx(expected, rel=0.03)


def test_the_first_calls_from_a_cached_flash_are_timed_apart(monkeypatch):
    """The simulator has no cache, so the first answer is made slow."""
    board("pico")
    run, delays = link.Link.run, [10**7]

    def slow_at_first(self, cases):
        results, cycles = run(self, cases)
        return results, cycles + (delays.pop() if delays else 0)

    monkeypatch.setattr(link.Link, "run", slow_at_first)
    result = fnc.deploy(sample("pid"), target="pico", simulate=True, vectors=40)
    assert (result.verified, result.vectors) == (True, 40)
    assert result.cold_cycles - 10**7 == pytest.approx(result.cycles, abs=2)
    assert "First calls" in str(result)
    assert "serial flash dominates" in result.period


def test_the_usb_port_answers_what_windows_macos_and_linux_ask(tmp_path):
    """The packets and their data toggles are those of USB 2.0, 8.5.3 and 9.4, and of CDC PSTN."""
    (tmp_path / "fan.bin").write_bytes(Bench(sample("fan"), board("pico")).built.file("bin"))
    requests = {
        "device": "80060001 0000 4000",
        "address": "00050700 0000 0000",
        "qualifier": "80060006 0000 0a00",
        "head": "80060002 0000 0900",
        "whole": "80060002 0000 ff00",
        "serial": "80060103 0904 ff00",
        "configure": "00090100 0000 0000",
        "set coding": "21200000 0000 0700 80250000000008",
        "get coding": "a1210000 0000 0700",
        "clear halt": "02010000 0200 0000",
    }
    asked = json.dumps([each.replace(" ", "") for each in requests.values()])
    script = Path(__file__).with_name("usb_host.js")
    printed = subprocess.check_output(
        [tool("node"), script, find_rp2040js(), tmp_path / "fan.bin", asked], timeout=60
    )
    answers = dict(zip(requests, json.loads(printed.splitlines()[-1]), strict=True))
    armed = {key: [(p, toggle) for p, toggle, _ in a["packets"]] for key, a in answers.items()}
    said = {key: bytes.fromhex("".join(p[2] for p in a["packets"])) for key, a in answers.items()}
    assert answers["device"]["hertz"] == [125e6, 48e6]
    assert [answers[key]["address"] for key in ("device", "address")] == [0, 7]
    for key in ("device", "head", "serial", "get coding"):
        assert armed[key] == [("in0", 1), ("out0", 1)]
    assert armed["whole"] == [("in0", 1), ("out0", 1), ("in0", 0)]
    assert armed["qualifier"] == [("in0", "stall"), ("out0", "stall")]
    assert armed["configure"] == [("out2", 0), ("in0", 1), ("in2", 0)]  # the last says "booted"
    assert armed["set coding"] == [("out0", 1), ("in0", 1)]
    assert armed["clear halt"] == [("out2", 0), ("in0", 1)]
    assert said["get coding"].hex() == "80250000000008"
    assert said["serial"][2:].decode("utf-16-le") == "FNCTEST"
    assert [len(said[key]) for key in ("device", "serial")] == [
        said["device"][0],
        said["serial"][0],
    ]
    rest, kinds = said["whole"], []
    assert (len(rest), rest[:9]) == (rest[2], said["head"])
    while rest:
        kinds.append(rest[1])
        rest = rest[rest[0] :]
    assert kinds == [2, 4, 0x24, 0x24, 0x24, 0x24, 5, 4, 5, 5]


def drive_of(folder, board_id="RPI-RP2"):
    folder.mkdir()
    info = f"UF2 Bootloader v3.0\r\nModel: Raspberry Pi RP2\r\nBoard-ID: {board_id}\r\n"
    (folder / "INFO_UF2.TXT").write_text(info)
    return folder


def test_the_file_on_the_drive_boots_and_its_new_port_is_the_one_tested(
    deploy, tmp_path, monkeypatch
):
    pico, drive = board("pico"), drive_of(tmp_path / "RPI-RP2")
    listed = [SimpleNamespace(device="/dev/another-pico", serial_number="FNCTEST")]
    monkeypatch.setattr(ports, "comports", lambda: listed)
    with ExitStack() as stack:

        def appear(serial_number, before):
            built = Built({"x.uf2": (drive / "firmware.uf2").read_bytes()}, "")
            port = stack.enter_context(simulated_board(pico, built))
            ours = SimpleNamespace(device=port, serial_number=serial_number)
            threading.Timer(0.1, listed.append, [ours]).start()
            return ports.await_new_port(serial_number, before)

        monkeypatch.setattr("fnc.verification.deployment.drives.await_new_port", appear)
        folder = copy_of("fan", tmp_path)
        status, out, _ = deploy(folder, "pico", "--port", drive, "--vectors", 20)
        assert (status, "fan verified on pico" in out) == (0, True)
        # The same folder, but another chip than the one that answers.
        status, _, err = deploy(folder, "microbit", "--no-flash", "--port", listed[1].device)
        assert (status, "for another target" in err) == (1, True)


def test_only_a_picos_drive_is_written_to(deploy, tmp_path, monkeypatch):
    folder, stick = copy_of("fan", tmp_path), tmp_path / "stick"
    stick.mkdir()
    for place, message in (
        (stick, "Hold BOOTSEL"),
        (tmp_path / "ttyACM0", "Hold BOOTSEL"),
        (drive_of(tmp_path / "pico 2", "RP2350"), "this drive's board is RP2350"),
    ):
        status, _, err = deploy(folder, "pico", "--port", place)
        assert (status, message in err) == (2, True)
        assert not (place / "firmware.uf2").exists()
    monkeypatch.setattr(ports, "APPEAR_SECONDS", 0)
    monkeypatch.setattr(ports, "comports", list)
    status, _, err = deploy(folder, "pico", "--port", drive_of(tmp_path / "dead"))
    assert (status, "did not appear" in err) == (1, True)
