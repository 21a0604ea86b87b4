"""Ctrl-C, a full disk or a closed pipe leaves earlier output whole, and shows no traceback."""

import os
import resource
import shutil
import sys
from hashlib import sha256

import pytest

import fnc
from fnc.base.files import write_files
from fnc.compiler.library.manifest import read_manifest
from tests.cli.limits.support import capped, snapshot
from tests.support import ROOT, tool

FAN = ROOT / "examples/fan"
TRAIN = ["train", ROOT / "examples/river/river.csv", "--inputs", "1", "--output", "2"]
COMMANDS = {
    "generate": ["generate", FAN / "fan.fis", "-o", "out"],
    "build": ["build", FAN / "fan.fis", "-o", "out", "--target", "host"],
    "train": [*TRAIN, "--terms", "3", "-o", "model.json"],
    "export": ["export", FAN / "fan.fis", "-o", "model.json"],
}
# Sends itself Ctrl-C at the first audit event of a name whose first argument holds some text.
INTERRUPTING = """
import signal, sys
from fnc.cli import main

wanted, text, *args = sys.argv[1:]
pending = [signal.SIGINT]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

def hook(event, details):
    if pending and event == wanted and text in str(details[0]):
        signal.raise_signal(pending.pop())

sys.addaudithook(hook)
main(args)
"""


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    model = fnc.load(FAN / "fan.fis").replace(name="earlier")
    fnc.generate(model, folder / "out")
    fnc.export(model, folder / "model.json")
    return folder


@pytest.fixture
def folder(earlier, tmp_path):
    return shutil.copytree(earlier, tmp_path / "work")


def interrupt(command, folder, event, text):
    program = (sys.executable, "-c", INTERRUPTING, event, text)
    done = capped(COMMANDS[command], folder, {}, program)
    assert done.returncode == 130, done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("command", "event", "text"),
    [
        ("generate", "open", "source.c.j2"),
        ("build", "subprocess.Popen", ""),
        ("train", "open", "river.csv"),
        ("export", "open", "model.json"),
    ],
)
def test_ctrl_c_during_the_work_changes_nothing(command, event, text, folder, earlier):
    interrupt(command, folder, event, text)
    assert snapshot(folder) == snapshot(earlier)


@pytest.mark.parametrize(
    ("command", "event", "text"),
    [
        ("generate", "open", ".fan.h."),
        ("generate", "os.rename", ".fan.h."),
        ("generate", "os.remove", "earlier.c"),
        ("build", "os.rename", ".report.html."),
    ],
)
def test_ctrl_c_while_a_folder_is_written_lets_it_finish(command, event, text, folder):
    interrupt(command, folder, event, text)
    found = snapshot(folder / "out")
    listed = read_manifest(folder / "out").files
    assert "src/fan.c" in listed and found.keys() == {*listed, "fnc.json"}
    assert all(sha256(found[path]).hexdigest() == listed[path] for path in listed if "src/" in path)


@pytest.mark.parametrize("command", ["train", "export"])
def test_ctrl_c_while_a_model_is_written_lets_it_finish(command, folder, earlier):
    interrupt(command, folder, "os.rename", ".model.json.")
    assert fnc.load(folder / "model.json").name != "earlier"
    assert snapshot(folder).keys() == snapshot(earlier).keys()


@pytest.mark.parametrize(
    ("command", "room"),
    [
        ("generate", 8000),
        ("build", 8000),
        ("build", 100_000),  # enough for the library, but not for its report
        ("train", 200),
        ("export", 200),
    ],
)
def test_a_full_disk_changes_nothing(command, room, folder, earlier):
    if room > 8000:
        tool("gcc")  # zig's own files would fill the disk first
    done = capped(COMMANDS[command], folder, {resource.RLIMIT_FSIZE: room})
    assert done.returncode == 2, done.stderr
    assert "File too large" in done.stderr and "Traceback" not in done.stderr
    assert snapshot(folder) == snapshot(earlier)


def test_a_name_that_is_too_long_is_an_input_error(tmp_path):
    with pytest.raises(fnc.InputError, match="cannot write it"):
        write_files({tmp_path / ("x" * 300): ""})


PRINTING = [["--help"], ["targets"], ["eval", FAN / "fan.fis", FAN / "points.csv"]]


@pytest.mark.parametrize("args", PRINTING, ids=lambda args: args[0])
def test_a_closed_pipe_ends_quietly_and_is_no_pass(args, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = capped(args, tmp_path, {}, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.parametrize("args", PRINTING, ids=lambda args: args[0])
def test_output_to_a_full_disk_is_an_error(args, tmp_path):
    with (tmp_path / "output").open("wb") as file:
        done = capped(args, tmp_path, {resource.RLIMIT_FSIZE: 10}, stdout=file)
    assert done.returncode == 2
    assert done.stderr == "error: the output or a temporary file: File too large\n"
