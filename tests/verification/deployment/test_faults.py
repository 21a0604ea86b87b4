"""Faults of the port, the tools and the line. Most share one simulated Uno, which holds `pid`."""

import json
import os
import re
from itertools import count
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fnc
from fnc.verification.deployment import bench, flashing, link, ports
from fnc.verification.deployment.frames import ANSWER, END, Frame, Kind, decode, encode
from fnc.verification.deployment.ports import open_port
from fnc.verification.deployment.simulators import pty, simulated_board
from fnc.verification.toolchain import find_target
from tests.compiler.library.samples import copy_of, pid, sample
from tests.support import tool
from tests.verification.deployment.support import Unplugged, board, cable


@pytest.fixture(scope="module")
def uno():
    """Its open port."""
    setup = bench.Bench(sample("pid"), board("uno"), simulate=True)
    with simulated_board(setup.target) as port:
        flashing.flash(
            setup.target, setup.built, flashing.flash_command(setup.target, "pid", port, None)
        )
        with open_port(port, 115200) as serial:
            link.Link(serial, setup.layout).await_boot(60)
            yield serial


@pytest.fixture
def over(deploy, monkeypatch):
    """Tests a board through a port that does not reset it."""
    monkeypatch.setattr(bench, "BOOT_SECONDS", 0)
    monkeypatch.setattr(bench, "missing_tool", lambda *_, **__: True)  # no rehearsal: it is quicker
    return lambda port, *options, model="pid": deploy(
        sample(model), "uno", "--no-flash", "--port", port, "--vectors", 200, *options
    )


def impatient(monkeypatch):
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.3)


def after(limit, action):
    """A filter that passes `limit` bytes, and then hands each piece to `action`."""
    passed = 0

    def change(piece):
        nonlocal passed
        passed += len(piece)
        return action(piece) if passed > limit else piece

    return change


def harming(places):
    """A filter that puts other bytes, or none, in place of those at some positions."""
    position = count()
    return lambda piece: b"".join(places.get(next(position), bytes([byte])) for byte in piece)


@given(st.binary(max_size=40), st.integers(0, 2**32 - 1), st.data())
def test_a_frame_survives_and_a_damaged_one_does_not(noise, model, data):
    frame = Frame(Kind.RUN, 3, 0xDBC0, model, b"\xdb\xdc\xdb\xdd" + noise)
    _, inside, _ = encode(frame).split(END)
    assert decode(inside) == frame
    at = data.draw(st.integers(0, len(inside) - 1))
    flipped = bytes([inside[at] ^ data.draw(st.integers(1, 255))])
    assert decode(inside[:at] + flipped + inside[at + 1 :]) is None
    assert not any(decode(inside[:lost] + inside[lost + 1 :]) for lost in range(len(inside)))


def test_lost_and_garbled_bytes_cost_repeats_and_no_step_runs_twice(uno, over):
    harm = {300: b"", 900: b"\x55\xaa", 1500: END, 2100: b"\xdb", 2700: b"x" * 500}
    with cable(uno, harming(harm), harming({at + 250: new for at, new in harm.items()})) as port:
        status, out, _ = over(port, "--json")
    report = json.loads(out)
    assert (status, report["vectors"], report["mismatches"]) == (0, 200, 0)
    assert report["repeats"] >= 6


def test_firmware_of_another_model(uno, over):
    with cable(uno) as port:
        status, out, err = over(port, model="fan")
    assert (status, out) == (1, "")
    assert "firmware of another model" in err


def test_a_link_that_is_cut(uno, over):
    def unplug(piece):
        raise Unplugged

    with cable(uno, to_board=after(1000, unplug)) as port:
        status, out, err = over(port)
    assert (status, out) == (1, "")
    assert "the link was cut after" in err


def test_a_link_that_falls_silent(uno, over, monkeypatch):
    ask = link.Link._ask

    def ask_unheard(self, *request):
        if self.cases_run > 50:
            impatient(monkeypatch)
            monkeypatch.setattr(self._serial, "write", len)
            monkeypatch.setattr(self._serial, "read", lambda size: b"")
        return ask(self, *request)

    monkeypatch.setattr(link.Link, "_ask", ask_unheard)
    with cable(uno) as port:
        status, out, err = over(port)
    assert (status, out) == (1, "")
    assert "the board stopped answering after" in err


def test_a_board_that_restarts_in_the_run(uno, over):
    resets = [uno.reset_input_buffer]

    def reset_once(piece):
        while resets:
            resets.pop()()
        return piece

    with cable(uno, to_board=after(1000, reset_once)) as port:
        status, _, err = over(port)
    assert status == 1
    assert "the board restarted after" in err


def test_a_board_that_resets_when_its_port_opens_is_left_to_boot(uno, deploy, monkeypatch):
    monkeypatch.setattr(bench, "BOOT_SECONDS", 60)
    events = []

    def noting(event):
        return lambda piece: events.append((event, piece)) or piece

    def open_and_reset(*arguments):
        serial = open_port(*arguments)
        uno.reset_input_buffer()
        return serial

    monkeypatch.setattr(bench, "open_port", open_and_reset)
    with cable(uno, noting("host"), noting("board")) as port:
        status, _, _ = deploy(sample("pid"), "uno", "--no-flash", "--port", port, "--vectors", 9)
    assert status == 0
    first_request = [who for who, _ in events].index("host")
    heard = b"".join(piece for _, piece in events[:first_request])
    assert decode(heard.split(END)[-2]).kind == Kind.BOOTED | ANSWER


def test_a_port_with_no_board_behind_it(over, deploy, tmp_path, monkeypatch):
    board("uno")
    impatient(monkeypatch)
    monkeypatch.setattr(flashing, "FLASH_SECONDS", 1)
    with pty() as (_, port):
        status, _, err = over(port)
        assert (status, "no board answered" in err) == (1, True)
        status, _, err = deploy(copy_of("pid", tmp_path), "uno", "--port", port)
        assert (status, "avrdude did not finish" in err) == (1, True)


def test_a_port_that_echoes_is_no_board(monkeypatch):
    from serial import serial_for_url

    impatient(monkeypatch)
    echo = link.Link(serial_for_url("loop://", timeout=0.02), link.WireLayout(1, 1, 1))
    with pytest.raises(fnc.VerificationError, match=r"bytes came .* but no whole answer"):
        echo.start()


def test_bad_ports_are_refused_before_anything_is_flashed(deploy, tmp_path, monkeypatch):
    board("uno")
    monkeypatch.setattr(bench, "flash", None)
    folder = copy_of("pid", tmp_path)
    (tmp_path / "file").write_text("precious")
    with pty() as (_, busy), open_port(busy, 9600):
        for options, message in (
            ([], "never guesses"),
            (["--port", tmp_path / "ttyACM9"], "ttyACM9: there is no such port"),
            (["--port", tmp_path / "file"], "cannot use it as a serial port"),
            (["--port", busy], "another program is using this port"),
        ):
            status, out, err = deploy(folder, "uno", *options)
            assert (status, out) == (2, "")
            assert message in err
    assert (tmp_path / "file").read_text() == "precious"


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("cortex-m0", ["--dry-run"], "is not a board"),
        ("uno", ["--dry-run", "--simulate"], "only builds"),
        ("uno", ["--simulate", "--port", "x"], "leave out --port"),
        ("uno", ["--simulate", "--vectors", 0], "from 1 to"),
        ("microbit", ["--dry-run", "--probe", "1; exec x"], "not the serial number"),
    ],
)
def test_bad_options(target, options, message, deploy, tmp_path):
    status, _, err = deploy(copy_of("fan", tmp_path), target, *options)
    assert status == 2
    assert message in err


@pytest.mark.parametrize(
    ("target", "simulates", "message"),
    [
        ("uno", False, "apt install gcc-avr"),
        ("microbit", False, "pip install pyocd"),
        ("nucleo-f401re", False, "apt install openocd"),
        ("hifive1-revb", True, "apt install qemu-system-misc"),
    ],
)
def test_a_missing_tool(target, simulates, message, deploy, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("FNC_COMPILER", raising=False)
    options = ["--simulate"] if simulates else ["--port", tmp_path / "tty"]
    status, _, err = deploy(copy_of("fan", tmp_path), target, *options)
    assert status == 3
    assert message in err


def test_the_probe_is_the_ports_own_or_is_asked_for(deploy, tmp_path, monkeypatch):
    """A script stands in for OpenOCD, and fails as it does with no probe."""
    script = tmp_path / "openocd"
    script.write_text(f'#!{tool("sh")}\necho "Error: open failed: $*"\nls\nexit 1\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    folder = copy_of("fan", tmp_path)
    with pty() as (_, port):
        other = SimpleNamespace(device="/dev/other", serial_number="AAA")
        monkeypatch.setattr(ports, "comports", lambda: [other])
        status, _, err = deploy(folder, "nucleo-f401re", "--port", port)
        assert (status, "--probe" in err, "replacing" in err) == (2, True, False)
        ours = SimpleNamespace(device=port, serial_number="066DFF")
        monkeypatch.setattr(ports, "comports", lambda: [other, ours])
        status, _, err = deploy(folder, "nucleo-f401re", "--port", port)
    assert status == 1
    for part in ("openocd failed", "open failed: -c adapter serial 066DFF;", "\n  fan.hex"):
        assert part in err


def test_a_simulator_that_cannot_start_says_why(deploy, tmp_path):
    board("microbit")
    toml = 'description = ""\ncore = "microbit"\n[simulator]\nprogram = "qemu"\nmachine = "nope"'
    (tmp_path / "target.toml").write_text(toml)
    status, _, err = deploy(sample("fan"), tmp_path, "--simulate")
    assert status == 1
    assert "qemu stopped early" in err
    assert "unsupported machine" in err


def test_firmware_that_does_not_fit_is_refused(deploy, tmp_path):
    library = fnc.verify(sample("fan"), target="microbit").flash_bytes
    toml = f'description = ""\ncore = "microbit"\nflash_bytes = {library + 100}'
    (tmp_path / "target.toml").write_text(toml)
    folder = copy_of("fan", tmp_path)
    status, _, err = deploy(folder, tmp_path, "--dry-run")
    assert status == 1
    assert "the test firmware does not fit" in err
    assert f"has {library + 100:,}" in err
    assert not (folder / "firmware").exists()


def test_a_period_that_cannot_be_kept_is_refused(uno, deploy, tmp_path, monkeypatch):
    fnc.generate(pid(period_s=2e-6), tmp_path / "fast")
    status, _, err = deploy(tmp_path / "fast", "uno", "--dry-run")
    assert status == 1
    assert "cannot meet its period of 2 us on uno" in err
    # With no simulator to ask first, the chip's own timer tells.
    monkeypatch.setattr(bench, "missing_tool", lambda *_, **__: True)
    monkeypatch.setattr(bench, "BOOT_SECONDS", 0)
    slow = tmp_path / "target.toml"
    slow.write_text('description = ""\ncore = "uno"\nclock_hz = 1000')
    assert find_target(tmp_path).clock_hz == 1000
    with cable(uno) as port:
        status, out, err = deploy(sample("pid"), tmp_path, "--no-flash", "--port", port)
    assert (status, "FAILED" in out) == (1, True)
    assert "cannot meet its period of 20 ms" in err


def test_the_period_allows_for_the_flashs_wait_states(tmp_path):
    fnc.generate(pid(period_s=0.02), tmp_path)
    period = fnc.deploy(tmp_path, target="nucleo-f103rb", dry_run=True).period
    assert period.startswith("20 ms") and "waits 2 more for the flash" in period
    cycles = int(re.search(r"([\d,]+) cycles", period)[1].replace(",", ""))
    fnc.generate(pid(period_s=cycles / 48e6), tmp_path)  # enough at 72 MHz, were there no waits
    with pytest.raises(fnc.VerificationError, match="cannot meet its period"):
        fnc.deploy(tmp_path, target="nucleo-f103rb", dry_run=True)
