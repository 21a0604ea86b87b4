"""Saving a model loses nobody's work, and replaces no link."""

import os
import stat

import pytest

import fnc
from fnc.base.errors import InputError
from fnc.formats import load, save, to_text
from tests.formats.samples import TEXTS, read_sample

every_suffix = pytest.mark.parametrize("suffix", [*TEXTS, ".json"])


@pytest.fixture
def model(tmp_path_factory):
    return read_sample(tmp_path_factory.mktemp("source"), ".fis")[0]


@every_suffix
def test_our_own_file_is_replaced_and_keeps_its_mode(tmp_path, model, suffix):
    path = tmp_path / f"out{suffix}"
    save(model, path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))  # as version control may
    path.chmod(0o640)
    save(model.replace(name="second"), path)
    assert load(path).name == "second"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert list(tmp_path.iterdir()) == [path]


@every_suffix
def test_other_files_and_edited_ones_are_refused(tmp_path, model, suffix):
    path = tmp_path / f"out{suffix}"
    save(model, path)
    edited = path.read_text().replace("7.5", "7.25")
    for text, cause in (
        (TEXTS.get(suffix, '{"format": "other"}'), "fnc did not write this file"),
        (edited, "has been edited since fnc wrote it"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            save(model, path)
        assert path.read_text() == text
    assert 7.25 in load(path).outputs[0].terms[1].params


@every_suffix
def test_a_file_with_no_checksum_is_kept_if_it_differs(tmp_path, model, suffix, caplog):
    path, plain = tmp_path / f"out{suffix}", to_text(model, suffix)
    texts = [plain, plain.replace("7.5", "7.25"), plain.replace("7.5", "7.75")]
    for text in texts:
        path.write_text(text)
        save(model, path)
    assert [copy.read_text() for copy in sorted(tmp_path.glob("*.old*"))] == texts[1:]
    assert f"kept as {path}.old" in caplog.text


def test_a_link_is_written_through(tmp_path, model):
    link, file = tmp_path / "link.fis", tmp_path / "elsewhere" / "real.fis"
    link.symlink_to("elsewhere/real.fis")
    for name in ("new", "again"):
        save(model.replace(name=name), link)
        assert link.is_symlink() and load(file).name == name
    file.write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        save(model, link)
    assert link.is_symlink() and file.read_text() == "mine"


@pytest.mark.parametrize(
    "make",
    [lambda path: path.symlink_to(path.name), os.mkdir, os.mkfifo],
    ids=["loop", "dir", "fifo"],
)
def test_only_a_regular_file_is_replaced(tmp_path, model, make):
    make(path := tmp_path / "out.fis")
    before = path.lstat()
    with pytest.raises(InputError, match=r"out\.fis: cannot write it"):
        save(model, path)
    assert path.lstat().st_ino == before.st_ino


@pytest.mark.parametrize(
    "learn",
    [
        lambda to: fnc.train("absent.csv", inputs="u", output="y", to=to),
        lambda to: fnc.identify("absent.csv", input="u", output="y", to=to),
        lambda to: fnc.tune("absent.json", to=to),
    ],
    ids=["train", "identify", "tune"],
)
def test_the_refusal_comes_before_the_work(tmp_path, model, learn):
    save(model, path := tmp_path / "out.json")
    path.write_text(path.read_text() + "\n")
    with pytest.raises(InputError, match="has been edited"):
        learn(path)
    with pytest.raises(InputError, match="cannot write it"):
        learn(path / "below.json")
