"""Running fnc in a process of its own, under caps."""

import os
import resource
import subprocess
import sys

FNC = (sys.executable, "-m", "fnc")
SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # each thread reserves memory, so a cap would depend on the cores
    "PYTHONDONTWRITEBYTECODE": "1",  # under a cap on file size, Python would keep a cut-off .pyc
    "PYTHONUNBUFFERED": "",
}


def capped(args, folder, caps, program=FNC, **streams):
    """`caps` maps resource limits to their values."""

    def apply():
        for kind, value in (caps | {resource.RLIMIT_CORE: 0}).items():
            resource.setrlimit(kind, (value, value))

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run(
        [*program, *args],
        cwd=folder,
        env=os.environ | SETTINGS,
        preexec_fn=apply,
        text=True,
        timeout=300,
        **streams,
    )


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
