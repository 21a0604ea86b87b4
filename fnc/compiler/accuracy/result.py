"""What an audit found."""

from dataclasses import dataclass

from fnc.base.arrays import Ints

SEED = 1  # of every audit: not the one that chose the widths


@dataclass(frozen=True)
class Accuracy:
    """Errors are shares, as the tolerance is."""

    error: float  # the worst, less the half count of a stated port
    chip_error: float  # the same with that half count
    input_rounding: float
    worst: Ints  # the input codes with the largest errors, worst first
    mixed: Ints  # inputs of every kind from the first row on, for a slow simulator
    count: int  # of the inputs that were tried
    exhaustive: bool
    jumps: tuple[str, ...]
    problems: tuple[str, ...]
    free_run_error: float | None = None
