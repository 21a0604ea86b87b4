import logging
from functools import partial

import pytest

from tests.cli.support import run


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs `fnc` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])
    return partial(run, capfd)
