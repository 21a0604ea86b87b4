"""Controllers with memory: blocks to wire, and short ways to the usual arrangements.

It uses `models` and `base`.
"""

from fnc.control.arrangements import (
    adaptive,
    complementary,
    fuzzy_pd,
    fuzzy_pi,
    fuzzy_pid,
    gain_scheduled,
    loose,
    master_slave,
    neuron_pid,
    pid,
    pid_network,
    serial,
)
from fnc.control.calibration import calibrated
from fnc.control.ports import Ports
from fnc.models.dynamic.blocks import (
    Delay,
    Filter,
    Integrator,
    Limit,
    Magnitude,
    Product,
    Reciprocal,
    Sine,
    Static,
    Sum,
    Switch,
    Weight,
    Wrap,
)
from fnc.models.dynamic.composites import Blend, Change, Cosine, DeadZone, Pid, RateLimit
from fnc.models.dynamic.controller import Command, Controller
from fnc.models.dynamic.learners import AdaptiveRules, NeuronPid, PidNetwork
from fnc.models.dynamic.stepping import Running
from fnc.models.fuzzy import Input

__all__ = [
    "AdaptiveRules",
    "Blend",
    "Change",
    "Command",
    "Controller",
    "Cosine",
    "DeadZone",
    "Delay",
    "Filter",
    "Input",
    "Integrator",
    "Limit",
    "Magnitude",
    "NeuronPid",
    "Pid",
    "PidNetwork",
    "Ports",
    "Product",
    "RateLimit",
    "Reciprocal",
    "Running",
    "Sine",
    "Static",
    "Sum",
    "Switch",
    "Weight",
    "Wrap",
    "adaptive",
    "calibrated",
    "complementary",
    "fuzzy_pd",
    "fuzzy_pi",
    "fuzzy_pid",
    "gain_scheduled",
    "loose",
    "master_slave",
    "neuron_pid",
    "pid",
    "pid_network",
    "serial",
]
