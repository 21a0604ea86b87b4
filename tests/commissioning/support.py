"""A small heater, as a project."""

import pytest

from fnc.verification.deployment.sketches import can_build, sketch_board
from tests.compiler.support import target
from tests.support import unavailable

# It goes from 20 to 283 degrees, with a time constant of 5 s.
HEATER = """name = "heater"
[signals]
measurement = { adc = "A1", full_scale = [0, 500], valid = [5, 260] }
command = { pwm = 10, full_scale = [0, 100], safe = 0 }
[record]
limits = [0, 90]
references = [60, 180]
[plant]
numerator = [2.63]
denominator = [5, 1]
dead_time_s = 0.4
period_s = 0.2
output_offset = 20
input_range = [0, 100]
"""
PID = """[controller]
type = "pid"
kp = 1
ki = 0.2
measurement = [0, 300]
limits = [0, 80]
[calibration]
kp = [0.5, 2]  # by hand
command.max = { range = [20, 80] }
"""


def project(folder, text=HEATER):
    (folder / "fnc.toml").write_text(text, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def uno():
    if not can_build(sketch_board(target("uno"))):
        unavailable("nothing here can build a sketch for an Uno")
