"""Flags are made from the option schemas, and results print the same everywhere."""

import subprocess
import sys

import pytest

import fnc
from fnc.base.schema import stated
from fnc.cli import cli
from fnc.training.identification.options import IdentifyOptions
from fnc.training.options import TrainOptions
from fnc.training.tuning.options import TuneOptions
from tests.cli.support import run
from tests.support import ROOT

TRAIN = "train data --inputs a --output y -o m.json"
IDENTIFY = "identify log --input u --output y -o m.json"
TUNE = "tune plant -o m.json"
SCHEMAS = {TRAIN: TrainOptions, IDENTIFY: IdentifyOptions, TUNE: TuneOptions}


def parsed(command, flags=""):
    name, *words = f"{command} {flags}".split()
    given, schema = cli.commands[name].make_context(name, words).params, SCHEMAS[command]
    return schema(**stated({key: given[key] for key in schema.model_fields}))


@pytest.mark.parametrize("command", SCHEMAS)
def test_a_flag_that_is_left_out_overrides_nothing(command):
    assert not parsed(command).model_fields_set


@pytest.mark.parametrize(
    ("command", "flags", "meaning"),
    [
        (TRAIN, "--terms 3 --shape tri --order 0", {"terms": 3, "shape": "tri", "order": 0}),
        (TRAIN, "--terms 3,2 --goal 1e-3", {"terms": (3, 2), "goal": 1e-3}),
        (TRAIN, "--rule-inputs a,b --rule-inputs c", {"rule_inputs": ("a", "b", "c")}),
        (IDENTIFY, "--delay 2,0 --input-lags 3", {"delay": (2, 0), "input_lags": 3}),
        (IDENTIFY, "--one-step --time t", {"one_step": True, "time": "t"}),
        (TUNE, "--limits -1 2.5 --method search", {"limits": (-1, 2.5), "method": "search"}),
    ],
)
def test_flags_mean_what_the_keywords_do(command, flags, meaning):
    assert parsed(command, flags) == SCHEMAS[command](**meaning)


def test_help_has_the_texts_and_defaults_of_the_schema(capfd):
    shown = " ".join(run(capfd, "tune", "--help").out.split())
    assert "--sensitivity FLOAT The peak of 1 / |1 + loop gain|." in shown
    assert "more robust. [default: 1.9]" in shown


def test_the_list_of_commands_loads_no_schema():
    code = (
        "import sys, fnc.cli; fnc.cli.cli(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "identify" in words
    assert not {"pydantic", "numpy"} & set(words)


def test_a_command_prints_what_its_function_returns(capfd, tmp_path):
    data = ROOT / "tests/released/projects/fit/simulated.csv"
    flags = "--inputs", "flow,level", "--output", "speed", "--terms", 2, "-o", tmp_path / "m.json"
    printed = run(capfd, "train", data, *flags).out
    result = fnc.train(data, inputs=["flow", "level"], output="speed", terms=2)
    assert printed == f"{result}\nWritten          {tmp_path / 'm.json'}\n"
    assert "a linear fit" in printed


def test_a_build_prints_the_lines_of_a_trained_network(tmp_path):
    data = ROOT / "tests/released/projects/fit/simulated.csv"
    trained = fnc.neural.cluster_networks(data, ["flow", "level"], "speed", most_rules=2, epochs=5)
    build = fnc.build(trained, tmp_path, target="host", tolerance=1)
    assert str(trained) in str(build)
    checking = f"speed: RMSE {trained.check_rmse[0]:.4g}"
    assert checking in str(trained)
    assert checking in (tmp_path / "report.html").read_text(encoding="utf-8")
