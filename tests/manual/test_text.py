"""Links resolve, and the pages that list things agree with the code."""

import json
import re
from pkgutil import resolve_name

import pytest

from fnc.base.files import MEGABYTE
from fnc.cli import cli
from fnc.project.toml import BuildKeys, ProjectFile
from tests.manual.pages import PAGES, anchors, links, prose
from tests.support import ROOT

README, DOCS = ROOT / "README.md", ROOT / "docs"
# How a row of limits.md starts, and where the code has its limit.
LIMITS = {
    "Size of a data file": "data.limits:MAX_BYTES",
    "Rows": "data.limits:MAX_ROWS",
    "Columns": "data.limits:MAX_COLUMNS",
    "Cells": "data.limits:MAX_CELLS",
    "Size of a model file": "formats.files:MAX_BYTES",
    "Size of a project file": "project.toml:MAX_BYTES",
    "Inputs": "models.validation:MAX_INPUTS",
    "Outputs": "models.validation:MAX_OUTPUTS",
    "Terms of a variable": "models.validation:MAX_TERMS",
    "Rules": "models.validation:MAX_RULES",
    "Words in a rule": "formats.sentences:MAX_WORDS",
    "Levels of parentheses": "formats.sentences:MAX_NESTING",
    "Levels of AND": "models.validation:MAX_NESTING",
    "Inputs to train on": "training.problem:MAX_INPUTS",
    "Rules in a grid": "training.options:MAX_RULES",
    "Coefficients": "training.structures:MAX_COEFFICIENTS",
    "Neurons in a layer": "models.neural.layers:MAX_NEURONS",
    "Inputs of an identified plant": "training.identification.options:MAX_INPUTS",
    "Outputs of an identified plant": "training.identification.options:MAX_OUTPUTS",
    "Samples in a scenario": "plants.scenario:MAX_SAMPLES",
    "Blocks": "models.dynamic.diagram:MAX_BLOCKS",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"


def test_every_page_is_reached_from_the_readme():
    listed = {file for file, _ in links(README) if file in PAGES}
    further = {file for page in listed for file, _ in links(page)}
    assert not set(PAGES) - listed - further


def test_the_reference_has_every_command():
    text = prose(DOCS / "commands.md")
    assert not [name for name in cli.commands if not re.search(rf"`fnc {name}\b", text)]


def test_the_project_page_has_every_table():
    text = prose(DOCS / "project-file.md")
    keys = (*ProjectFile.model_fields, *BuildKeys.model_fields)
    assert not [key for key in keys if not re.search(rf"^\| \[?`\[?{key}\b", text, re.MULTILINE)]


@pytest.mark.parametrize("row", LIMITS)
def test_a_stated_limit_is_the_real_one(row):
    pattern = rf"^\| {row}[^|]*\| ([\d,]+)( MB)? \|"
    figure, in_megabytes = re.findall(pattern, prose(DOCS / "limits.md"), re.MULTILINE)[0]
    stated = int(figure.replace(",", "")) * (MEGABYTE if in_megabytes else 1)
    assert stated == resolve_name(f"fnc.{LIMITS[row]}")


@pytest.mark.parametrize("workload", ["pd7x7 exact", "pd7x7_sugeno", "anfis4x2"])
def test_the_readme_has_the_recorded_costs(workload):
    recorded = json.loads((ROOT / "benchmarks/recorded.json").read_text())
    assert "| {cost:,} | {flash:,} | {ram} |".format(
        **recorded[workload]["atmega328p -O2"]
    ) in prose(README)
