"""Mutated and truncated files load or are refused, and never give a traceback."""

import random
import re
from contextlib import suppress

import pytest

from fnc.base.errors import InputError
from fnc.formats import load, to_text
from fnc.formats.files import MAX_BYTES
from tests import corpus
from tests.designs import random_points
from tests.formats.samples import TEXTS, read_sample

SUFFIXES = [*TEXTS, ".json"]
JUNK = [
    *"()[]{}',:;=-.\n\0²٣é", "", "0", "-1", "nan", "inf", "-inf", "1e999", "1e308", "1e-320",
    "9" * 5000, "not", "any", "is", "with", "/*", "null", "Linear", "Function", "SIGM", "GBELL",
]  # fmt: skip


def mutated(text, rng):
    pieces = rng.choice((re.findall(r"[\w.]+|\W", text), text.splitlines(keepends=True)))
    for _ in range(rng.randint(1, 3)):
        here = rng.randrange(len(pieces))
        pieces[here] = rng.choice(("", rng.choice(JUNK), rng.choice(pieces), pieces[here] * 2))
    return "".join(pieces)


def survives(path, text):
    """Whether it loads. What loads must evaluate."""
    path.write_text(text, encoding="utf-8")
    try:
        model = load(path)
    except InputError as error:
        assert str(error).startswith(str(path))
        return False
    assert model.evaluate(random_points(model, 2)).shape == (2, len(model.outputs))
    return True


def sample_text(folder, suffix):
    return TEXTS.get(suffix) or to_text(read_sample(folder, ".fll")[0], suffix)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_truncated(tmp_path, suffix):
    text = sample_text(tmp_path, suffix)
    loads = [survives(tmp_path / f"cut{suffix}", text[:end]) for end in range(0, len(text), 3)]
    assert not any(loads[: len(loads) // 2])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_mutated(tmp_path, suffix):
    text, rng = sample_text(tmp_path, suffix), random.Random(1)
    loads = {survives(tmp_path / f"bent{suffix}", mutated(text, rng)) for _ in range(400)}
    assert loads == {True, False}


@pytest.mark.parametrize("entry", corpus.entries("no reference"), ids=str)
def test_mutated_real_files(tmp_path, entry):
    text, rng = entry.path.read_text(encoding="latin-1"), random.Random(2)
    loads = [survives(tmp_path / entry.file, mutated(text, rng)) for _ in range(25)]
    assert not all(loads)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("run", ["(", "[", "'", "':'", " ", "\n", "1", "/*", "TERM ", "(0,"])
def test_long_runs_do_not_hang(tmp_path, suffix, run):
    text, path = sample_text(tmp_path, suffix), tmp_path / f"long{suffix}"
    for place in re.finditer(r"2\.5|low|off|0\.5", text):
        path.write_text(text[: place.end()] + run * 30_000 + "x" + text[place.end() :])
        with suppress(InputError):
            assert load(path).inputs


def test_too_many_inputs(tmp_path):
    many = "".join(f"InputVariable: x{n}\n" for n in range(300))
    with pytest.raises(InputError, match="more inputs than the limit of 256"):
        read_sample(tmp_path, ".fll", {"OutputVariable": many + "OutputVariable"})


def test_size_limit_and_other_files(tmp_path):
    with (tmp_path / "big.fis").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    (tmp_path / "folder.fll").mkdir()
    causes = {
        "big.fis": "larger than the limit",
        "folder.fll": "cannot read it",
        "absent.fcl": "cannot read it",
        "model.txt": "extension is one of",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            load(tmp_path / name)
