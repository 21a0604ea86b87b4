"""Input past a limit is refused by name, under caps on memory and CPU time."""

import os
import re
import resource
from functools import partial

import pytest

from tests.cli.limits import oversized as big
from tests.cli.limits.support import capped

# Several times what a refusal needs, since a loaded machine is slower. The system enforces them.
CAPS = {resource.RLIMIT_DATA: 1_000_000_000, resource.RLIMIT_CPU: 10}
MODELS = {"fis": big.fis, "fll": big.fll, "fcl": big.fcl, "json": big.native}

# Each file's content, or its size in bytes, and the cause that the message must name.
DATA_CASES = {
    "size.csv": (lambda: 10**10, "limit of 250 MB"),
    "size.xlsx": (lambda: 10**10, "limit of 250 MB"),
    "size.mat": (lambda: 10**10, "limit of 250 MB"),
    "rows.csv": (lambda: "1,2\n" * 5_001_000, "limit of 5,000,000 rows"),
    "rows-near-the-size.csv": (lambda: "1,2\n" * 60_000_000, "limit of 5,000,000 rows"),
    "columns.csv": (lambda: ("1," * 1000 + "1\n") * 10, "limit of 1,000 columns"),
    "many-columns.csv": (lambda: ("1," * 45_000 + "1\n") * 400, "limit of 1,000 columns"),
    "cells.csv": (lambda: ("1," * 99 + "1\n") * 510_000, "limit of 50,000,000 cells"),
    "line.csv": (lambda: "1," * 10_000_000, "limit of 100,000 characters"),
    "columns.xlsx": (partial(big.workbook, "XFD1048576"), "limit of 1,000 columns"),
    "cells.xlsx": (partial(big.workbook, "ALL1000000"), "limit of 50,000,000 cells"),
    "unpacked.xlsx": (partial(big.workbook, padding=251), "more than 250 MB"),
    "rows.mat": (partial(big.matlab, 5_000_001, 2), "limit of 5,000,000 rows"),
    "cells.mat": (partial(big.matlab, 600_000, 100), "limit of 50,000,000 cells"),
    "struct.mat": (partial(big.matlab, 251_000_000, 1, True), "more than 250 MB"),
}
MODEL_CASES = {
    **{f"size.{suffix}": (lambda: 10**10, "limit of 8 MB") for suffix in MODELS},
    **{
        f"{what}.{suffix}": (partial(write, **{what: limit + 1}), f"{what}.* limit of {limit:,}")
        for suffix, write in MODELS.items()
        for what, limit in (("inputs", 256), ("outputs", 256), ("terms", 10**4), ("rules", 10**5))
    },
    "nesting.fll": (partial(big.fll, rule=big.DEEP_RULE), "deeper than the limit of 16"),
    "nesting.fcl": (partial(big.fcl, rule=big.DEEP_RULE), "deeper than the limit of 16"),
    "words.fll": (partial(big.fll, rule=big.LONG_RULE), "limit of 2,?000 words"),
    "words.fcl": (partial(big.fcl, rule=big.LONG_RULE), "limit of 2,?000 words"),
    "nesting.json": (partial(big.native, depth=32), "nesting .* limit of 32"),
    "deep.json": (partial(big.native, depth=400), "nested too deeply"),
    "empty-terms.json": (lambda: '{"terms": [' + "{}," * 2_600_000 + "{}]}", "terms .* 10,000"),
    "brackets.json": (lambda: "[" * 1_000_000, "nested too deeply"),
    "size.toml": (lambda: 10**10, "limit of 1 MB"),
    "inputs.toml": (partial(big.project, inputs=257), "inputs .* limit of 256"),
    "outputs.toml": (partial(big.project, outputs=257), "outputs .* limit of 256"),
    "terms.toml": (partial(big.project, terms=10**9), "10,000 terms"),
    "rules.toml": (partial(big.rule_table, 317), "limit of 100,000"),
    "nesting.toml": (partial(big.project, rule=big.DEEP_RULE), "deeper than the limit of 16"),
    "brackets.toml": (lambda: "model = " + "[" * 500_000, "nested too deeply"),
}


def assert_refused(args, file, content, cause):
    file.write_bytes(content if isinstance(content, bytes) else str(content).encode())
    if isinstance(content, int):
        os.truncate(file, content)  # sparse, so it takes no room
    done = capped(args, file.parent, CAPS)
    file.unlink()
    assert done.returncode == 2, done.stderr
    assert re.fullmatch(f"error: {re.escape(file.name)}.*{cause}.*\n", done.stderr), done.stderr
    assert not list(file.parent.iterdir())


@pytest.mark.parametrize("name", DATA_CASES)
def test_a_data_file(name, tmp_path):
    content, cause = DATA_CASES[name]
    args = ["train", name, "--inputs", "1", "--output", "2", "-o", "model.json"]
    assert_refused(args, tmp_path / name, content(), cause)


@pytest.mark.parametrize("name", MODEL_CASES)
def test_a_model_file_or_a_project(name, tmp_path):
    content, cause = MODEL_CASES[name]
    assert_refused(["generate", name, "-o", "out"], tmp_path / name, content(), cause)
