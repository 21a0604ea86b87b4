"""Designs that strain the report."""

from itertools import product

import numpy as np

from fnc.models.fuzzy import All, Conclusion, FuzzySystem, Input, Is, Output, Rule, Term
from fnc.models.narx import Logged, Narx, Regressor
from fnc.models.neural.network import hats
from fnc.models.signals import Signal

AWKWARD = (
    r"$\frac{a}{$",
    '</script><img src=x onerror="document.title=1">',
    "_温度 <!-- & \x01",
    r"$x^2$ \$",
)


def grid(sizes, names=None, leave_out=()):
    """Triangles on 0 to 1, and a rule for each cell, whose constant rises along every input."""
    names = names or [f"x{i}" for i in range(len(sizes))] + ["y", "grid"]
    cells = [cell for cell in product(*map(range, sizes)) if cell not in leave_out]
    terms = [hats(tuple(np.linspace(0, 1, size).tolist())) for size in sizes]
    levels = sum(sizes)
    constants = [Term(name=f"c{k}", shape="constant", params=(k / levels,)) for k in range(levels)]
    return FuzzySystem(
        name=names[-1],
        inputs=[Input(name=n, range=(0, 1), terms=t) for n, t in zip(names, terms, strict=False)],
        outputs=[Output(name=names[-2], range=(0, 1), terms=constants, method="weighted_average")],
        rules=[
            Rule(
                when=All(
                    parts=[Is(variable=i, term=k) for i, k in enumerate(cell)], norm="product"
                ),
                then=[Conclusion(output=0, term=sum(cell))],
            )
            for cell in cells
        ],
    )


def plant():
    """y(n) = 0.2 u(n - 1) + 0.8 y(n - 2)."""
    law = Term(name="law", shape="linear", params=(0.2, 0.8, 0))
    system = FuzzySystem(
        name="lag",
        inputs=[Input(name=name, range=(0, 1)) for name in ("u(n-1)", "y(n-2)")],
        outputs=[
            Output(name="y", range=(0, 1), terms=[law], method="weighted_average", clamp=True)
        ],
        rules=[Rule(when=All(parts=[], norm="product"), then=[Conclusion(output=0, term=0)])],
    )
    return Narx(
        name="lag",
        inputs=[Signal(name="u", range=(0, 1))],
        outputs=[Signal(name="y", range=(0, 1))],
        regressors=[Regressor(signal=0, lag=1), Regressor(signal=1, lag=2)],
        system=system,
        rest=(0, 0),
        logged=Logged(input_limits=[(0, 1)], output_range=(0, 1), noise=0, error=0),
    )


def awkward():
    """Names that mean something in HTML, JSON, XML or mathtext, on signals, units and terms."""
    model = grid((3, 3), AWKWARD)
    inputs = [
        signal.replace(
            unit=AWKWARD[3],
            terms=[t.replace(name=n) for t, n in zip(signal.terms, AWKWARD, strict=False)],
        )
        for signal in model.inputs
    ]
    return model.replace(inputs=inputs)
