"""Writes simulated.csv: a DC motor with friction at low duty and a fan's drag at high speed."""

from pathlib import Path

import numpy as np

from fnc.plants import Plant, RandomSteps, Scenario, simulated_log

motor = Plant(
    period_s=0.02,
    numerator=(1,),
    denominator=(0.012, 0.34, 1),
    dead_time_s=0.02,
    input_range=(0, 100),
    input_curve=((0, 0), (10, 120), (30, 1150), (60, 2200), (100, 3000)),
)
steps = RandomSteps(between=(0, 100), hold_s=(0.1, 1.0))
log = simulated_log(motor, Scenario(duration_s=24, reference=steps, noise=5, quantum=1))
rows = np.column_stack(list(log.values()))
file = Path(__file__).with_name("simulated.csv")
np.savetxt(file, rows, "%.2f,%.2f,%d", header="time (s),duty,speed", comments="")
