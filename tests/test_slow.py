"""slow.txt keeps up with the tests, and leaves some in every package."""

import re

import pytest

from tests.slow import ENTRIES, is_slow
from tests.support import ROOT

FOLDER = ROOT / "tests"
TESTS = [
    f"{file.relative_to(FOLDER).as_posix()}::{name}"
    for file in FOLDER.rglob("test_*.py")
    for name in re.findall(r"^def (test_\w+)", file.read_text(encoding="utf-8"), re.MULTILINE)
]


def test_every_entry_matches_a_test():
    starts = [entry.removeprefix("!").partition("[")[0] for entry in ENTRIES]
    assert not [start for start in starts if not any(test.startswith(start) for test in TESTS)]


@pytest.mark.parametrize("package", sorted({t.split("/")[0] for t in TESTS if "/" in t}))
def test_the_package_has_quick_tests(package):
    assert not all(is_slow(test) for test in TESTS if test.startswith(f"{package}/"))
