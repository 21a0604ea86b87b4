"""The cost of the generated C. The counts are deterministic for a given compiler.

python -m benchmarks.chip [--record]
"""

import json
import logging
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import fnc
from benchmarks import float_baseline
from benchmarks.workloads import SHARED, mackey_glass, river
from fnc.compiler.accuracy.vectors import to_codes
from fnc.verification.cases import job_for
from fnc.verification.slowest import slowest
from fnc.verification.toolchain import find_target, load

RECORD = Path(__file__).with_name("recorded.json")
WORKLOADS = ("pd7x7 exact", "pd7x7", "pd7x7_sugeno", "anfis4x2", "cluster4x8", "tipper")
CORES = ("atmega328p", "cortex-m0")


def workload(name):
    stem, _, centroid = name.partition(" ")
    model = fnc.load(SHARED / "benchmarks" / f"{stem}.fis")
    return model.with_centroid(centroid) if centroid else model


def measure(model, cores=CORES, levels=("-O2",), **options):
    """For each core and level: the worst cost found, flash, RAM and the compiler."""
    figures = {}
    with TemporaryDirectory() as scratch:
        library = fnc.generate(model, scratch, name="c", **options)
        for target in map(find_target, cores):
            for level in levels:
                with load(job_for(Path(scratch), library.source, level), target) as chip:
                    costs = slowest(chip, library)
                    figures[f"{target.name} {level}"] = {
                        "cost": int(costs.per_case.max()),
                        "flash": chip.flash_bytes,
                        "ram": costs.stack_bytes + chip.static_ram_bytes,
                        "compiler": chip.compiler,
                    }
    return figures


def recorded_figures(name):
    return measure(workload(name), levels=("-O2", "-Os"))


def row(*cells):
    print(
        "| " + " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells) + " |", flush=True
    )


def workloads(record):
    row("Workload", "AVR cycles", "-Os", "Flash", "RAM", "M0 instructions", "-Os", "Flash", "RAM")
    found = {name: recorded_figures(name) for name in WORKLOADS}
    for name, figures in found.items():
        cells = []
        for core in CORES:
            fast, small = figures[f"{core} -O2"], figures[f"{core} -Os"]
            cells += [fast["cost"], small["cost"], fast["flash"], fast["ram"]]
        row(name, *cells)
    if record:
        RECORD.write_text(json.dumps(found, indent=1) + "\n")


def against_float():
    cores = (*CORES, float_baseline.FOLDER / "cortex-m4f")
    row("\nWorkload", "AVR float", "fnc", "M0 float", "fnc", "M4F float", "fnc")
    for name in float_baseline.WORKLOADS:
        model = workload(f"{name} exact")
        ours = [figures["cost"] for figures in measure(model, cores).values()]
        plain = [float_baseline.worst_cost(name, model, find_target(core)) for core in cores]
        row(name, *(cost for pair in zip(plain, ours, strict=True) for cost in pair))


def tolerances():
    row(
        "\nTolerance",
        "pd7x7: cycles",
        "Flash",
        "tipper: cycles",
        "Flash",
        "anfis4x2: cycles",
        "Flash",
    )
    for percent in (0.01, 0.1, 0.5, 2):
        models = map(workload, ("pd7x7", "tipper", "anfis4x2"))
        found = [f for m in models for f in measure(m, CORES[:1], tolerance=percent).values()]
        row(f"{percent}%", *(figures[key] for figures in found for key in ("cost", "flash")))


def trained():
    """The test error of the compiled C. The test rows choose nothing."""
    row("\nData and options", "Rules", "Float RMSE", "C RMSE", "AVR cycles", "Flash", "RAM")
    shifted = mackey_glass().rescaled(300, 4000)
    for label, data, gain, options in (
        ("Mackey-Glass", mackey_glass(), 1, {"terms": 2}),
        ("Mackey-Glass", mackey_glass(), 1, {}),
        ("The same × 300 + 4,000, error / 300", shifted, 300, {"terms": 2}),
        ("The same × 300 + 4,000, error / 300", shifted, 300, {}),
        ("River", river(), 1, {"increasing": "stage"}),
        ("River", river(), 1, {"increasing": "stage", "terms": 7}),
    ):
        model = data.fit(**options).model
        with TemporaryDirectory() as scratch:
            library = fnc.generate(model, scratch, name="c")
            with load(job_for(Path(scratch), library.source), find_target("cortex-m0")) as chip:
                codes = chip.run(to_codes(library.lowered.inputs, data.test_x))[:, 0]
        answers = model.evaluate(data.test_x), library.lowered.outputs[0].value(codes)
        errors = (f"{data.test_rmse(answer) / gain:.3g}" for answer in answers)
        (figures,) = measure(model, CORES[:1]).values()
        chosen = ", ".join(f"{key} = {value}" for key, value in options.items()) or "no options"
        row(f"{label}: {chosen}", len(model.rules), *errors, *list(figures.values())[:3])


def real_designs():
    """Every design with up to 3 inputs and 49 rules, on AVR, the slowest first."""
    found = []
    for file in sorted(SHARED.glob("controllers/[cp]*/*")):
        try:
            model = fnc.load(file)
        except fnc.InputError:
            continue
        if len(model.inputs) <= 3 and len(model.rules) <= 49:
            (figures,) = measure(model, CORES[:1]).values()
            found.append((figures["cost"] // len(model.outputs), figures["ram"], file.name))
    row("\nCycles for each output", "RAM", "File")
    for line in sorted(found, reverse=True)[:8]:
        row(*line)
    costs, rams, _ = zip(*found, strict=True)
    print(
        f"\n{len(found)} designs: median {median(costs):,.0f} cycles; "
        f"{sum(cost > 16_000 for cost in costs)} above 16,000; "
        f"{sum(ram > 256 for ram in rams)} above 256 bytes of RAM"
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    workloads(record="--record" in sys.argv)
    against_float()
    tolerances()
    trained()
    real_designs()
