import logging

import pytest

from fnc.cli import main


@pytest.fixture
def deploy(capsys, monkeypatch):
    """Runs fnc deploy, and gives its exit status, stdout and stderr."""
    monkeypatch.setattr(logging.root, "handlers", [])

    def run(folder, target, *options):
        with pytest.raises(SystemExit) as stop:
            main(["deploy", str(folder), "--target", str(target), *map(str, options)])
        return stop.value.code, *capsys.readouterr()

    return run
