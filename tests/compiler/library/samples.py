"""Small controllers, generated once for all the tests of the folder and of deployment."""

import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import fnc
from fnc.models.dynamic.controller import Controller

FAN = """Engine: fan
InputVariable: heat
  range: 0 40
  term: cool Ramp 30 0
  term: hot Ramp 10 40
InputVariable: damp
  range: -1 1
  term: dry Ramp 1 -1
  term: wet Ramp -1 1
OutputVariable: speed
  range: 0 100
  defuzzifier: WeightedAverage TakagiSugeno
  default: 0
  term: slow Constant 10
  term: half Constant 55
  term: fast Constant 90
RuleBlock: rules
  conjunction: AlgebraicProduct
  rule: if heat is cool then speed is slow
  rule: if heat is hot and damp is dry then speed is half
  rule: if heat is hot and damp is wet then speed is fast
"""
# No rule fires from 15 to 25, where it holds its last output.
HOLD = (
    FAN.replace("Ramp 30 0", "Ramp 15 0")
    .replace("Ramp 10 40", "Ramp 25 40")
    .replace("default: 0", "default: 0\n  lock-previous: true")
)
PERIOD_S = 0.02

_SCRATCH = TemporaryDirectory(prefix="fnc-samples-")


def pid(period_s=PERIOD_S):
    """Its state changes at every step, so a step that runs twice or not at all shows."""
    return Controller(
        name="pid",
        period_s=period_s,
        inputs=[{"name": name, "range": (0, 10)} for name in ("reference", "measurement")],
        outputs=[{"name": "drive", "range": (0, 10)}],
        blocks=[
            {"block": "pid", "name": "drive", "kp": 0.5, "ki": 0.02 / period_s, "range": (0, 10)}
        ],
    )


@cache
def sample(name):
    """The folder of fan, hold or pid. Do not change it."""
    folder = Path(_SCRATCH.name, name)
    if name == "pid":
        fnc.generate(pid(), folder)
    else:
        folder.with_suffix(".fll").write_text({"fan": FAN, "hold": HOLD}[name])
        fnc.generate(folder.with_suffix(".fll"), folder)
    return folder


def copy_of(name, parent):
    return Path(shutil.copytree(sample(name), parent / name))


def spoil(folder):
    """Make the C wrong by one count, whenever the first input's code is a multiple of 4."""
    source = folder / "src" / f"{folder.name}.c"
    before, _, after = source.read_text().rpartition("    return flags;")
    assert before
    source.write_text(f"{before}    out->speed ^= (in->heat & 3) == 0;\n    return flags;{after}")
