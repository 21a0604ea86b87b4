"""From rule strengths to the value of a Sugeno output."""

import numpy as np

from fnc.base.arrays import Floats
from fnc.models import formula
from fnc.models.rulebase import RuleBase


class Sugeno:
    """The weighted average or sum of one output's consequents."""

    def __init__(self, system: RuleBase, output_index: int) -> None:
        output = system.outputs[output_index]
        terms = [output.terms[then.term] for _, then in system.conclusions(output_index)]
        self.averages = output.method == "weighted_average"
        self.formulas: dict[formula.Node, list[int]] = {}
        # One product with the strengths gives the sums for each factor, the constant and the total.
        factors = np.zeros((len(system.inputs) + 2, len(terms)))
        factors[-1] = 1
        for column, term in enumerate(terms):
            if term.shape == "formula":
                self.formulas.setdefault(formula.parse(term.formula, system), []).append(column)
            else:
                factors[-1 - len(term.params) : -1, column] = term.params
        self.sloped = np.flatnonzero(factors[:-2].any(axis=1))
        self.factors = factors[[*self.sloped, -2, -1]]

    def __call__(self, levels: Floats, columns: Floats, outputs: Floats) -> Floats:
        """`levels` is (conclusions, rows). The value is not finite where nothing fired."""
        *slopes, value, total = self.factors @ levels
        with np.errstate(all="ignore"):
            for index, slope in zip(self.sloped, slopes, strict=True):
                value += slope * columns[index]
            for node, conclusions in self.formulas.items():
                level = levels[conclusions].sum(axis=0)
                value += np.where(
                    level > 0, level * formula.evaluate(node, columns.T, outputs.T), 0
                )
            return value / total if self.averages else np.where(total > 0, value, np.nan)
