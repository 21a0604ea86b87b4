"""Which tests are slow. slow.txt lists them."""

from pathlib import Path

LIST = Path(__file__).with_suffix(".txt")
ENTRIES = [line for line in LIST.read_text().splitlines() if line and not line.startswith("#")]


def is_slow(test):
    """`test` is a node id from this folder, such as "cli/test_imports.py::test_no_import"."""
    matches = [entry for entry in ENTRIES if test.startswith(entry.removeprefix("!"))]
    return bool(matches) and not any(entry.startswith("!") for entry in matches)
