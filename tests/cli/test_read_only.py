"""A read-only install, for a user with no home folder."""

import os
import shutil
import stat
import subprocess
import sys

import pytest

from tests.support import ROOT, tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's permissions")


@pytest.fixture
def python(tmp_path):
    """Runs Python on a read-only copy of the package. It has no system compiler."""
    site, scratch = tmp_path / "site", tmp_path / "scratch"
    for folder in ("fnc", "templates", "targets"):
        shutil.copytree(ROOT / folder, site / folder, ignore=shutil.ignore_patterns("__pycache__"))
    scratch.mkdir()
    folders = [site, *(path for path in site.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    command = [sys.executable]
    if os.geteuid() == 0:  # root heeds modes only without this capability
        dropped = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        command = [tool("setpriv"), *dropped, *command]

    def run(*args, home=site / "absent"):
        environment = {"PYTHONPATH": site, "HOME": home, "TMPDIR": scratch, "PATH": ""}
        return subprocess.run(
            [*command, *args], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    yield run
    for folder in folders:
        folder.chmod(0o755)


def test_a_build_needs_no_cache_that_lasts(python, tmp_path):
    done = python("-m", "fnc", "build", ROOT / "examples/fan/fan.fis")
    assert done.returncode == 0, done.stderr
    assert "zig" in done.stdout and "matplotlib" not in done.stderr.lower()
    assert not list((tmp_path / "site").rglob("__pycache__"))
    assert not list((tmp_path / "scratch").iterdir())


def test_the_stand_in_is_private_and_only_for_those_who_need_it(python, tmp_path):
    show = "import fnc, os; d = os.environ['XDG_CACHE_HOME']; print(d, os.stat(d).st_mode)"
    (first, mode), (second, _) = (python("-c", show).stdout.split() for _ in range(2))
    assert first != second and stat.S_IMODE(int(mode)) == 0o700
    assert "KeyError" in python("-c", show, home=tmp_path).stderr


def test_a_read_only_place_is_refused_before_the_work(python):
    train = ["train", "absent.csv", "--inputs", "u", "--output", "y"]
    done = python("-m", "fnc", *train, "-o", "site/new/model.json")
    assert done.returncode == 2 and "site is read-only" in done.stderr
