"""Running the command line inside the test's own process."""

from dataclasses import dataclass

import pytest

from fnc.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str


def run(capfd, *args):
    with pytest.raises(SystemExit) as stop:
        main([str(arg) for arg in args])
    return Outcome(stop.value.code, *capfd.readouterr())
