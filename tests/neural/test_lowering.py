import json

import numpy as np
import pytest

import fnc
from fnc import InputError, VerificationError, neural
from fnc.compiler.accuracy.sizing import size
from fnc.formats import save
from tests.designs import random_points
from tests.neural.cases import FORMS, TABLE, controller, rows, table


def worst_percent(model, x=None, **options):
    """The integer program against the float model. Input rounding is part of this figure."""
    x = random_points(model, 3000, seed=5) if x is None else x
    errors = abs(fnc.eval(model, x, fixed=True, **options) - model.evaluate(x))
    return 100 * (errors / [output.span for output in model.outputs]).max()


def two_outputs():
    return fnc.design(
        inputs={"a": {"range": (0, 5), "terms": 3}, "b": {"range": (-3, 1), "terms": 3}},
        outputs={"y": {"range": (0, 1), "terms": 3}, "z": {"range": (-9, -2), "terms": 3}},
        rules=[
            "if a is N then y is P and z is N",
            "if a is ZE and b is N then y is ZE with 0.5",
            "if a is ZE then y is N and z is ZE",
            "if a is P then y is N",
            "if a is P then z is P",
        ],
    )


@pytest.mark.parametrize("form", ["perceptron", "modules", "sampled", "memory", "three"])
def test_networks_of_several_outputs_and_uneven_rules_meet_the_tolerance(form):
    assert worst_percent(neural.train(two_outputs(), epochs=2, **FORMS[form]).model) < 0.11


@pytest.mark.parametrize("method", ["mom", "som", "lom", "bisector"])
def test_modules_keep_a_classical_defuzzifier(method, tmp_path):
    system = controller(output={"method": method})
    model, x = neural.train(system, rules="modules", samples=9).model, random_points(system, 500)
    assert model.evaluate(x) == pytest.approx(system.with_centroid(9).evaluate(x))
    trained = neural.train(model, rows(60), epochs=2, freeze="de")
    assert trained.method == "evolution"
    assert fnc.build(trained.model, tmp_path, target="host").ok


def test_a_tight_tolerance_gets_wide_words():
    model = neural.train(controller(), epochs=2, defuzzifier="perceptron").model
    sized = size(model, 1e-5)
    x = np.column_stack([port.meaning(np.arange(-9000, 9000, 7)) for port in sized.lowered.inputs])
    assert sized.plan.grade_bits == 30
    assert worst_percent(model, x, tolerance=1e-3) < 1e-3


def test_thresholds_reach_the_integer_program():
    model = neural.train(controller(), rules="memory", samples=9).model
    (head,) = model.heads
    first, *others = head.modules.modules
    raised = first.replace(thresholds=[0.3] * len(first.thresholds))
    head = head.replace(modules=head.modules.replace(modules=[raised, *others]))
    changed = model.replace(heads=[head])
    assert changed.evaluate([30, 0.5]) < model.evaluate([30, 0.5]) - 10
    assert worst_percent(changed) < 0.11


@pytest.mark.parametrize("form", ["perceptron", "modules"])
def test_a_hole_holds_the_last_value_in_the_c_too(form, tmp_path):
    holed = controller([["-"] * 5, *TABLE[1:]], output={"hold": True, "default": 111})
    model = neural.train(holed, epochs=2, **FORMS[form]).model
    x = [[-10, 0], [20, 0.25], [-10, 0]]
    first, second, third = model.evaluate(x).ravel()
    assert (first, third) == (111, second)
    assert worst_percent(model, np.array(x)) < 0.11
    assert fnc.build(model, tmp_path, target="host").ok


def test_clusters_with_two_outputs_and_a_reversed_port_meet_the_tolerance():
    data = table(200) | {"v": table(200)["e"] ** 2}
    model = neural.cluster_networks(data, ["e", "de"], ["u", "v"], epochs=5).model
    e, de = model.inputs
    model = model.replace(inputs=[e.replace(counts=(1023, 0)), de])
    x = np.linspace([e.range[0], -0.4], [e.range[1], 0.4], 1024)
    assert worst_percent(model, x) < 0.11


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_table_meets_the_tolerance_against_the_original(count):
    names = "abc"[:count]
    system = fnc.design(
        inputs={name: {"range": (0, 2), "terms": 2} for name in names},
        outputs={"y": {"range": (0, 4), "terms": {"f": {"formula": f"a * a + sin({names[-1]})"}}}},
        rules=["if a is T1 or a is T2 then y is f"],
        inference="sugeno",
    )
    assert worst_percent(neural.decision_table(system)) < 0.11


def test_a_table_from_python_is_emitted_as_a_table(tmp_path):
    library = fnc.generate(neural.decision_table(controller(inference="sugeno")), tmp_path)
    assert set(library.lowered.program.functions) == {"decision_table", "eval"}


def table_points(model, tolerance):
    return size(model, tolerance).lowered.program.tables["u_table"].values.shape


def test_a_table_is_sized_to_the_tolerance():
    assert table_points(neural.decision_table(controller(inference="sugeno")), 1e-3) == (5, 5)
    smooth = neural.decision_table(controller(inference="sugeno", shape="gauss"))
    assert np.prod(table_points(smooth, 1e-2)) < np.prod(table_points(smooth, 1e-3)) / 4


def test_a_table_that_cannot_fit_says_so():
    small = neural.decision_table(controller(), most_bytes=1000)
    with pytest.raises(VerificationError, match=r"1,000 bytes.* at e = .*larger most_bytes"):
        size(small, 1e-3)
    with pytest.raises(VerificationError, match="a jump"):
        size(neural.decision_table(controller(output={"method": "lom"}), most_bytes=2000), 1e-2)


def test_a_table_takes_no_memory_and_no_fourth_input():
    with pytest.raises(InputError, match="no memory"):
        neural.decision_table(controller(output={"hold": True}))
    four = fnc.design(
        inputs={name: {"range": (0, 1), "terms": 2} for name in "abcd"},
        outputs={"y": {"range": (0, 1), "terms": 2}},
        rules=["if a is T1 then y is T1"],
    )
    with pytest.raises(InputError, match="up to 3 inputs, but the model has 4"):
        neural.decision_table(four)


def test_every_kind_is_saved_and_loaded_exactly(tmp_path):
    network = neural.train(controller(), rows(60), epochs=1, **FORMS["three"]).model
    clusters = neural.cluster_networks(table(60), ["e", "de"], "u", epochs=1).model
    for model in (network, clusters, neural.decision_table(network)):
        save(model, tmp_path / "model.json")
        assert fnc.load(tmp_path / "model.json").model_dump() == model.model_dump()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda head: head["defuzzifier"]["layers"][0]["biases"].pop(), "6 neurons but 5 biases"),
        (lambda head: head["defuzzifier"]["layers"][0]["weights"][0].pop(), "same length"),
        (lambda head: head["defuzzifier"]["layers"][1]["weights"][0].pop(), "layer 2 reads 5"),
        (lambda head: head["modules"].update(neurons=6), "reads 5 values, but is given 6"),
        (lambda head: head["modules"]["modules"][0].update(first=5), "module 1 has a rule or"),
        (lambda head: head["modules"]["modules"][0]["halves"][0].update(first=5), "reads a line"),
    ],
)
def test_a_file_whose_sizes_do_not_fit_is_refused(damage, message, tmp_path):
    file = tmp_path / "model.json"
    save(neural.train(controller(), epochs=0, method="momentum", **FORMS["three"]).model, file)
    content = json.loads(file.read_text())
    damage(content["model"]["heads"][0])
    file.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        fnc.load(file)
