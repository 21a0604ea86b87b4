"""The page in a real browser, against the integer reference and the float model."""

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from fnc.compiler.accuracy.vectors import meant_by, random_codes
from fnc.compiler.reference import Reference
from fnc.models import inference
from fnc.plots.parts import rule_base
from tests.report.conftest import SOURCES
from tests.report.designs import AWKWARD

READ = """
const [viewer, positions] = arguments;
const all = (selector, root = viewer) => [...root.querySelectorAll(selector)];
positions.forEach((position, i) => {
  const slider = all("input[type=range]")[i];
  slider.value = position;
  slider.dispatchEvent(new Event("input"));
});
return {
  codes: all(".code").map((node) => Number(node.textContent.split(" ")[1])),
  values: all("output").map((node) => Number(node.textContent)),
  flags: all(".flags")[0].textContent,
  rules: all(".rule").map((node) => [node.dataset.rule, all("b", node)[0].textContent].map(Number)),
  grades: all(".grades").map((node) => all("span", node).map((span) => span.textContent)),
};
"""


def opened(browser, build):
    """The page's viewers, once all have started."""
    browser.get((build.folder / "report.html").as_uri())
    viewers = browser.find_elements("css selector", ".viewer")
    WebDriverWait(browser, 30, 0.02).until(
        lambda _: all(viewer.find_elements("tag name", "output") for viewer in viewers)
    )
    return viewers


def read(browser, viewer, positions=()):
    return browser.execute_script(READ, viewer, [int(position) for position in positions])


@pytest.mark.parametrize("key", SOURCES)
def test_every_kind_gives_a_small_page_whose_output_is_the_references(browser, built, key):
    build, steps = built(key), 7
    lowered, viewer = build.library.lowered, opened(browser, build)[0]
    is_dynamic, count = build.library.model.kind in ("narx", "controller"), len(lowered.outputs)
    signs = np.sign([port.scale for port in lowered.inputs])
    for codes in random_codes(lowered.inputs, 6, np.random.default_rng(0)):
        shown = read(browser, viewer, [*codes * signs, *[steps] * is_dynamic])
        expected = Reference(lowered.program).run([codes] * steps)[-1]
        assert shown["codes"] == expected[:count].tolist()
        assert ("NO_RULE_FIRED" in shown["flags"]) == bool(expected[count] & 2)
        for port, value, code in zip(lowered.outputs, shown["values"], expected, strict=False):
            assert value == pytest.approx(port.value(code), abs=1e-3 * (port.max - port.min))
    widths = browser.execute_script("return [...document.images].map((i) => i.naturalWidth)")
    assert len(widths) >= 2 and all(widths)
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []
    assert (build.folder / "report.html").stat().st_size < 3_000_000


@pytest.mark.parametrize("key", ["tipper", "river", "anfis", "network", "table", "thousand"])
def test_grades_and_strengths_are_the_float_models(browser, built, key):
    build = built(key)
    system, ports = rule_base(build.library.model), build.library.lowered.inputs
    (viewer,) = opened(browser, build)
    for codes in random_codes(ports, 5, np.random.default_rng(1)):
        shown, x = read(browser, viewer, codes), meant_by(ports, codes[None])
        exact = inference.strengths(system, x)[0]
        rules, strengths = map(list, zip(*shown["rules"], strict=True))
        assert exact[rules[0]] == pytest.approx(exact.max(), rel=0.01)
        assert strengths == pytest.approx(exact[rules], rel=0.06, abs=2e-3 * exact.max())
        assert np.delete(exact, rules).max(initial=0) <= 1.01 * exact[rules].min() + 1e-9
        found = zip(system.inputs, inference.grades(system, x), shown["grades"], strict=True)
        for signal, grades, texts in found:
            by_name = {term.name: g for term, g in zip(signal.terms, grades[0], strict=True)}
            assert texts or grades.max() < 0.01
            for name, grade in (text.rsplit(" ", 1) for text in texts):
                assert float(grade) == pytest.approx(by_name[name], abs=0.01)


def test_the_mouse_and_the_keyboard_move_the_output(browser, built):
    build = built("tipper")
    lowered, (viewer,) = build.library.lowered, opened(browser, build)
    sliders = viewer.find_elements("css selector", "input[type=range]")
    before = read(browser, viewer)["codes"]
    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", sliders[0])
    ActionChains(browser).drag_and_drop_by_offset(sliders[0], -90, 0).perform()
    field = viewer.find_elements("css selector", "input[type=number]")[1]
    field.send_keys(Keys.CONTROL, "a", Keys.NULL, "2.5", Keys.ENTER)
    codes = [int(slider.get_property("value")) for slider in sliders]
    assert lowered.inputs[0].value(codes[0]) < 4 and codes[1] == lowered.inputs[1].code(2.5)
    after = read(browser, viewer)["codes"]
    assert before != after == [Reference(lowered.program).run([codes])[0, 0]]


def test_a_hole_raises_its_flag(browser, built):
    (viewer,) = opened(browser, built("holes"))
    shown = read(browser, viewer, [-255, -(2**15)])
    assert (shown["flags"], shown["rules"]) == ("NO_RULE_FIRED", [])


def test_a_controllers_rules_have_a_viewer_of_their_own(browser, built):
    _, viewer = opened(browser, built("fuzzy_pi"))
    shown = read(browser, viewer, [2**15, 2**15])
    assert shown["rules"] == [[8, 1]]
    assert shown["values"] == pytest.approx([4 / 6], abs=1e-3)


def test_names_stay_text(browser, built):
    (viewer,) = opened(browser, built("awkward"))
    names = [node.text for node in viewer.find_elements("css selector", ".inputs .heading b")]
    assert names == list(AWKWARD[:2])
    assert browser.title.endswith("build report")
    assert not browser.find_elements("css selector", "[onerror]")
    assert AWKWARD[1] in browser.find_element("id", "fixed-point").get_property("textContent")
