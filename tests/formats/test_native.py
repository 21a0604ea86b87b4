"""Our own JSON."""

import json

import pytest

from fnc.base.errors import InputError
from fnc.formats import load, save, to_text
from tests.designs import random_design
from tests.formats.samples import read_sample


@pytest.mark.parametrize("seed", range(40))
def test_json_keeps_everything(tmp_path, seed):
    model = random_design(seed).replace(name='ΔU "a" \\ */\n')
    assert save(model, tmp_path / "model.json") == []
    assert load(tmp_path / "model.json") == model


def test_changing_one_rule_changes_one_line(tmp_path):
    texts = [
        to_text(read_sample(tmp_path, ".fis", changes)[0], ".json")
        for changes in ({}, {"1 1, 1 (1)": "2 2, 2 (0.1)"})
    ]
    assert sum(a != b for a, b in zip(*map(str.splitlines, texts), strict=True)) == 1
    content = json.loads(texts[0])
    assert (content["format"], content["version"]) == ("fnc-model", 1)
    assert content["model"]["kind"] == "fuzzy"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "saved by a newer fnc"),
        ('"fnc-model"', '"other"', "not a model that fnc saved"),
        ('"heater",', '"heater"', "line 7: the JSON is damaged"),
        ('"name": "e"', '"name": "e", "name": "f"', "'name' stands twice"),
        ('"kind": "fuzzy"', '"kind": "crisp"', "model: .*crisp"),
        ("2.5", "NaN", r"model.fuzzy.outputs\[0\].terms\[0\].params\[1\]: .*finite"),
        ('"term": 1', '"term": 9', "rule 2: there is no term number 10"),
    ],
)
def test_damage_is_named(tmp_path, old, new, message):
    text = to_text(read_sample(tmp_path, ".fis")[0], ".json")
    (tmp_path / "model.json").write_text(text.replace(old, new, 1))
    with pytest.raises(InputError, match=f"model.json: .*{message}"):
        load(tmp_path / "model.json")
