"""Our own plain float32 C for four workloads, checked against the float model and measured."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from jinja2 import Template

from fnc.models.inference import grades
from fnc.verification.toolchain import Job, load

FOLDER = Path(__file__).parent / "float_c"
WORKLOADS = ("pd7x7", "pd7x7_sugeno", "anfis4x2", "cluster4x8")

DRIVER = """
float baseline(const float *in);
void harness_reset(void) {}
void harness_case(const int32_t *in, int32_t *out)
{
    union { int32_t bits[4]; float values[4]; } words;
    for (unsigned i = 0; i < %d; i++) { words.bits[i] = in[i]; }
    words.values[0] = baseline(words.values);
    out[0] = words.bits[0];
}
"""


def tables_of(workload, model):
    sets = [rule.then[0].term for rule in model.rules]
    if workload == "pd7x7":
        return {"sets": np.array(sets)}
    values = np.array([model.outputs[0].terms[term].params for term in sets])
    if workload == "pd7x7_sugeno":
        return {"values": values[:, 0]}
    if workload == "anfis4x2":
        along = grades(model, np.tile(np.linspace(-1, 1, 65)[:, None], 4))
        return {"planes": values, "shares": np.array([g[:, 1] / g.sum(axis=1) for g in along])}
    sigmas, centres = np.array([[term.params for term in s.terms] for s in model.inputs]).T
    gains = np.sqrt(8 / np.log(2)) / sigmas
    powers = 2 ** (-np.arange(256) / 16)
    return {"planes": values, "centres": centres, "gains": gains, "powers": powers}


def initialiser(table):
    numbers = str(table.tolist()).replace("[", "{").replace("]", "}")
    kind = "float" if table.dtype.kind == "f" else "unsigned char"
    return kind, "".join(f"[{size}]" for size in table.shape), numbers


def worst_cost(workload, model, target):
    """Over 2,000 inputs: the corners, the centre, and random ones."""
    width = len(model.inputs)
    x = np.random.default_rng(0).uniform(-1, 1, (2000, width)).astype(np.float32)
    x[:100], x[100] = np.sign(x[:100]), 0
    tables = {name: initialiser(table) for name, table in tables_of(workload, model).items()}
    text = Template((FOLDER / "baseline.c.j2").read_text()).render(workload=workload, tables=tables)
    with TemporaryDirectory() as scratch:
        source = Path(scratch, "baseline.c")
        source.write_text(text)
        with load(
            Job((source,), source.parent, DRIVER % width, "baseline", width, 1), target
        ) as chip:
            error = chip.run(x.view(np.int32)).view(np.float32) - model.evaluate(x)
            assert np.abs(error).max() < 1e-3 * model.outputs[0].span, "the baseline is wrong"
            return int(chip.measure(x.view(np.int32)).per_case.max())
