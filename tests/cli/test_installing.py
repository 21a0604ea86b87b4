"""The package outside its checkout: from a wheel, and from a git URL."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, tool

TOP = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_main_job_runs_from_an_installed_copy(route, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("fnc", "templates", "targets"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in TOP:
        shutil.copy(ROOT / file, source)
    pip = [sys.executable, "-m", "pip", "-q"]
    alone = ["--no-deps", "--no-build-isolation"]
    if route == "wheel":
        subprocess.run([*pip, "wheel", *alone, "-w", tmp_path, source], check=True)
        (requirement,) = tmp_path.glob("fnc_control-*.whl")
    else:
        git = [tool("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            subprocess.run([*git, *step], cwd=source, check=True)
        requirement = f"git+{source.as_uri()}"
    subprocess.run([*pip, "install", *alone, "--target", site, requirement], check=True)
    shutil.rmtree(source)
    shutil.copytree(
        ROOT / "examples/river", tmp_path / "river", ignore=shutil.ignore_patterns("build")
    )

    # With no PATH there is no system compiler.
    environment = os.environ | {"PYTHONPATH": str(site), "PATH": ""}

    def python(*args):
        return subprocess.check_output([sys.executable, *args], cwd=tmp_path, env=environment)

    assert python("-c", "import fnc.base.files; print(fnc.base.files.DATA_ROOT)").startswith(
        bytes(site)
    )
    result = json.loads(python("-m", "fnc", "build", "river", "--json"))
    assert result["ok"]
    assert "zig" in result["compiler"]
