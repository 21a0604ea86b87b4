"""Closed loops on the float model and the integer reference, and the verdict on them.

It uses `compiler`, `training`, `plants` and what they use, and runs no C.
"""

from fnc.loop.controllers import coded, fixed, floating
from fnc.loop.result import Run, Simulation
from fnc.loop.running import Control, Trace, run_loop

__all__ = [
    "Control",
    "Run",
    "Simulation",
    "Trace",
    "coded",
    "fixed",
    "floating",
    "run_loop",
]
