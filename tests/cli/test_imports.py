"""Every module loads quietly. CI also runs this on the lowest versions of the dependencies."""

import subprocess
import sys

from tests.support import ROOT

IMPORT_ALL = """
import importlib, pkgutil, fnc
for module in pkgutil.walk_packages(fnc.__path__, "fnc."):
    if module.name != "fnc.__main__":
        importlib.import_module(module.name)
import chardet, joblib, python_calamine, rich.progress  # these are loaded on first use
"""


def test_no_import_fails_or_warns():
    command = [sys.executable, "-W", "error", "-c", IMPORT_ALL]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
