"""docs/api.md, the packages' exports and the docstrings agree."""

import re
from dataclasses import fields
from importlib import import_module
from inspect import signature, unwrap
from pkgutil import resolve_name
from typing import get_args, get_origin, get_type_hints

import pytest

from fnc.base.docstrings import described
from fnc.neural import options as neural
from fnc.training import options as training
from fnc.training.identification import options as identification
from fnc.training.tuning import options as tuning
from tests.manual.pages import PAGES, read
from tests.support import ROOT

PAGE = ROOT / "docs/api.md"
TAGS = {"kind", "block"}  # each class fixes its own


def rows(section):
    """The quoted words in the first two cells of each row."""
    for row in re.findall(r"^\| `.*", section, re.MULTILINE):
        first, second = row.split("|")[1:3]
        yield re.findall(r"`([\w.]+)`", first), re.findall(r"`(\w+)`", second)


NAMES, RESULTS = (list(rows(section)) for section in read(PAGE).split("## Results"))
PUBLIC = [f"{module}.{name}" for (module,), names in NAMES for name in names]
CALLED = [name for name in PUBLIC if not name.endswith(("Error", "__version__"))]


@pytest.mark.parametrize("package", ["fnc", "fnc.control", "fnc.neural", "fnc.plants", "fnc.plots"])
def test_the_page_lists_what_a_package_exports(package):
    listed = {name for (module,), names in NAMES if module == package for name in names}
    assert listed == set(import_module(package).__all__)


@pytest.mark.parametrize("name", CALLED)
def test_a_name_has_a_real_signature_and_describes_each_parameter(name):
    public = resolve_name(name)
    parameters = signature(public).parameters
    assert not public.__doc__.strip().startswith("Args:")
    assert not [p for p in parameters.values() if p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    assert set(parameters) - TAGS == set(described(public)) - TAGS


@pytest.mark.parametrize(("functions", "attributes"), RESULTS, ids=[row[0][0] for row in RESULTS])
def test_a_result_has_the_listed_attributes(functions, attributes):
    for function in functions:
        returned = get_type_hints(unwrap(resolve_name(function)))["return"]
        origin = get_origin(returned) or returned
        result = get_args(returned)[0] if origin is list else origin
        assert set(attributes) <= {*dir(result), *(field.name for field in fields(result))}


@pytest.mark.parametrize(
    ("schema", "keywords"),
    [
        (training.TrainOptions, training.TrainKeywords),
        (identification.IdentifyOptions, identification.IdentifyKeywords),
        (tuning.TuneOptions, tuning.TuneKeywords),
        (neural.NeuralOptions, neural.NeuralKeywords),
        (neural.ClusterOptions, neural.ClusterKeywords),
        (neural.RelationOptions, neural.RelationKeywords),
    ],
)
def test_editors_see_every_option(schema, keywords):
    assert set(keywords.__annotations__) == set(schema.model_fields) == set(described(schema))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name != "architecture.md"], ids=lambda page: page.name
)
def test_user_docs_show_only_public_names(page):
    text = read(page)
    shown = set(re.findall(r"(?<![\w/.])fnc(?:\.\w+)+", text)) - {"fnc.toml", "fnc.json"}
    for module, names in re.findall(r"^from (fnc[\w.]*) import (.*)", text, re.MULTILINE):
        shown |= {f"{module}.{name}" for name in names.split(", ")}
    assert shown <= {*PUBLIC, *(module for (module,), _ in NAMES)}
