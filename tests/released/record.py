"""Saves a model of each kind and some folders, and records what they and the projects answer.

Run it once, with a checkout of the release (8a57d51) on PYTHONPATH. All data here is simulated.
"""

import json
from pathlib import Path

import numpy as np

import fnc
from fnc import control, neural, plants
from fnc.project import obtain, read_project

HERE = Path(__file__).parent
ROWS = 24
random = np.random.default_rng(0)


def design(**keys):
    return fnc.design(
        inputs={"e": {"range": (-3, 3), "terms": 3}, "de": {"range": (-9, 9), "terms": 3}},
        outputs={"drive": {"range": (-100, 100), "terms": 3, "unit": "%"}},
        table=["N N ZE", "N ZE P", "ZE P P"],
        **keys,
    )


def models():
    flow, level = random.uniform(0, 2, (2, 80)).round(3)
    pump = {"flow": flow, "level": level, "speed": (flow**2 + np.sin(2 * level)).round(4)}
    table = np.column_stack(list(pump.values()))
    file = HERE / "projects/fit/simulated.csv"
    np.savetxt(file, table, "%g", ",", header=",".join(pump), comments="")
    plant = plants.Plant(
        period_s=0.1, numerator=(1,), denominator=(1, 1), input_curve="u^2", input_range=(0, 2)
    )
    steps = plants.RandomSteps(between=(0, 2), hold_s=1)
    log = plants.simulated_log(plant, plants.Scenario(duration_s=30, reference=steps, noise=0.002))
    lags = {"delay": 1, "input_lags": 1, "output_lags": 1}
    ports = control.Ports(period_s=0.1, measurement=(-2, 2), limits=(-5, 5))
    stages = {"terms": "sigmoid", "rules": "modules", "defuzzifier": "perceptron"}
    return {
        "mamdani": design(),
        "sugeno": design(inference="sugeno"),
        "trained": fnc.train(pump, inputs=["flow", "level"], output="speed", terms=2),
        "network": neural.train(design(), **stages, samples=3, hidden=2, epochs=5),
        "clusters": neural.cluster_networks(
            pump, ["flow", "level"], ["speed"], most_rules=2, hidden=2, epochs=20
        ),
        "table": neural.decision_table(design(inference="sugeno")),
        "narx": fnc.identify(log, input="u", output="y", time="time", rules=2, **lags),
        "neuron": control.neuron_pid(ports, gain=2),
        "adaptive": control.adaptive(ports, response=0.5, kp=1, ki=0.3),
    }


def answers(model):
    """At rows that follow in time, and reach a little beyond each input's range."""
    low, high = np.transpose([signal.range for signal in model.inputs])
    x = (low + (high - low) * random.uniform(-0.05, 1.05, (ROWS, len(low)))).round(3)
    return {"x": x.tolist(), "y": model.evaluate(x).tolist()}


def main():
    recorded = {}
    (HERE / "models").mkdir()
    for name, model in models().items():
        fnc.export(model, file := HERE / f"models/{name}.json")
        recorded[name] = answers(fnc.load(file))
    for name in ("table", "narx", "neuron"):
        fnc.generate(HERE / f"models/{name}.json", HERE / name)
    loop = HERE / "projects/loop"
    (run,) = fnc.simulate(loop).runs
    recorded["loop"] = {form: run.traces[form].output.tolist() for form in ("float", "c")}
    fit = obtain(read_project(HERE / "projects/fit"))
    errors = fit.model.evaluate(fit.test_rows.x) - fit.test_rows.y
    recorded["fit"] = {"rules": len(fit.model.rules), "test_rmse": np.sqrt(np.mean(errors**2))}
    lines = (f'"{name}": {json.dumps(value)}' for name, value in recorded.items())
    (HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
