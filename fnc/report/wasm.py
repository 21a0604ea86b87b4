"""Generated C as a WebAssembly module, behind the driver that verification uses."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from fnc.base.errors import VerificationError
from fnc.base.filenames import file_names
from fnc.base.templating import render
from fnc.compiler.emit.source import Source
from fnc.verification.cases import job_for
from fnc.verification.toolchain.compilers import COMPILE_SECONDS
from fnc.verification.toolchain.processes import run_program, scratch_folder
from fnc.verification.toolchain.tools import ZIG, find_zig

_MOST_BYTES = 1_100_000  # the largest decision table, and its code
# With bulk memory the code needs no memset or memcpy, and so no run-time library to be built.
_FLAGS = """
    cc -target wasm32-freestanding -std=c99 -O1 -g0 -s -fno-sanitize=undefined
    -ffreestanding -nostdlib -mbulk-memory -Wl,--no-entry
    -Wl,--export=harness_reset -Wl,--export=harness_case library.c driver.c -o viewer.wasm
"""


def wasm_module(source: Source) -> dict[str, Any]:
    """The module in base 64, and the numbers of words that it takes and gives."""
    if not (zig := find_zig()):
        raise ZIG.missing("the viewer")
    name = source.name
    # The banner and the macros for physical units do not reach the compiled code.
    blanks: dict[str, Any] = {"version": "", "command": "", "manifest": None, "period_us": None}
    with scratch_folder() as folder:
        job = job_for(folder, source)
        header, code = (
            render(f"controller/{template}.j2", name=name, source=source, **blanks)
            for template in ("header.h", "source.c")
        )
        (folder / file_names(name).header).write_text(header, encoding="utf-8")
        (folder / "library.c").write_text(code, encoding="utf-8")
        (folder / "driver.c").write_text(job.driver, encoding="utf-8")
        command: list[str | Path] = [zig.path, *_FLAGS.split()]
        environment = {"ZIG_LOCAL_CACHE_DIR": str(folder / "zig")}
        outcome = run_program(command, folder, COMPILE_SECONDS, environment)
        if outcome.status != 0:
            raise VerificationError(f"zig could not make WebAssembly: {outcome.output[:300]}")
        content = (folder / "viewer.wasm").read_bytes()
    if len(content) > _MOST_BYTES:
        raise VerificationError(f"its {len(content):,} bytes of code are too many for one page")
    return {"wasm": b64encode(content).decode(), "given": job.words_in, "gives": job.words_out}
