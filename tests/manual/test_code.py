"""Follows each page from top to bottom, in a folder with a copy of examples/.

sh      Each `fnc` command must exit with 0. One that ends in `# needs a board`, or in `# slow`
        (other tests build that example), only has its options checked. Other programs are not run.
python  The blocks of a page run in one namespace, which has `fnc` imported.
toml    It is saved as fnc.toml, or as the file that a first line such as `# pump/fnc.toml` names.
        Its keys and values must be those of a project or, with a `description`, of a target.
c       If it includes the header of a library that the page has made, it must compile. If it starts
        with `/* From FILE */`, its lines must stand in that file.
"""

import logging
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

import fnc
from fnc.base.errors import MissingToolError
from fnc.cli import cli
from fnc.project.toml import ProjectFile
from fnc.verification.toolchain import find_target
from tests.cli.support import run
from tests.manual.pages import PAGES, blocks, read
from tests.manual.stand_ins import STAND_INS
from tests.support import ROOT, tool, unavailable

NOT_RUN = ("# needs a board", "# slow")
ARDUINO = (
    "enum { A0, A1 }; int analogRead(int); void analogWrite(int, int), digitalWrite(int, int);\n"
)


class Reader:
    """Has one method for each language that is checked."""

    def __init__(self, page, capfd):
        self.page, self.capfd, self.namespace = page, capfd, {"fnc": fnc}

    def sh(self, block):
        for line in block.code.replace("\\\n", " ").splitlines():
            for command in line.split("&&"):
                program, *args = shlex.split(command, comments=True) or [""]
                if program == "fnc" and line.endswith(NOT_RUN):
                    cli.commands[args[0]].make_context(args[0], args[1:])
                elif program == "fnc":
                    self._fnc(args)
                elif program == "python" and args[0].endswith(".py"):
                    assert (ROOT / args[0]).is_file(), line

    def _fnc(self, args):
        outcome = run(self.capfd, *args)
        if outcome.status == MissingToolError.exit_status:
            unavailable(outcome.err)
        assert outcome.status == 0, f"fnc {shlex.join(args)}\n{outcome.err}"

    def python(self, block):
        exec(compile("\n" * block.line + block.code, self.page, "exec"), self.namespace)

    def toml(self, block):
        content = tomllib.loads(block.code)
        named = re.match(r"# (\S+\.toml)\n", block.code)
        usual = "target/target.toml" if "description" in content else "fnc.toml"
        file = Path(named[1] if named else usual)
        if named and file.exists():
            assert content.items() <= tomllib.loads(read(file)).items()
        file.parent.mkdir(exist_ok=True)
        file.write_text(block.code, encoding="utf-8")
        if "description" in content:
            find_target(f"./{file.parent}")
            return
        source = {} if content.keys() & {"train", "design", "clusters"} else {"model": "any.fis"}
        try:
            ProjectFile.model_validate(source | content)
        except ValidationError as error:  # a block may show only part of a table
            assert {fault["type"] for fault in error.errors()} == {"missing"}, error

    def c(self, block):
        if quoted := re.match(r"/\* From (\S+) \*/\n", block.code):
            source = read(Path(quoted[1]))
            for part in block.code[quoted.end() :].split("    /* ... */\n"):
                assert part in source
        elif included := re.match(r'#include ["<](\w+\.h)', block.code):
            for header in Path().rglob(f"src/{included[1]}"):
                flags = ["-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-I", header.parent]
                code = (ARDUINO + block.code).encode()
                subprocess.run([tool("gcc"), *flags, "-xc", "-"], input=code, check=True)


def checked_blocks(page):
    return [block for block in blocks(page) if hasattr(Reader, block.language)]


@pytest.mark.parametrize("page", [*filter(checked_blocks, PAGES)], ids=lambda page: page.name)
def test_the_page_works_as_written(page, tmp_path, monkeypatch, capfd):
    ignored = shutil.ignore_patterns("build")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=ignored)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])
    for name, write in STAND_INS.items():
        if name in read(page):
            write(tmp_path / name)
    reader = Reader(page, capfd)
    for block in checked_blocks(page):
        try:
            getattr(reader, block.language)(block)
        except Exception as error:
            error.add_note(f"in the block at line {block.line} of {page.name}")
            raise
