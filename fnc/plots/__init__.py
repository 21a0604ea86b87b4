"""The report's plots. Each returns a matplotlib figure, and none touches pyplot.

It uses `loop`, `compiler`, `training` and what they use.
"""

from fnc.plots.diagrams import structure
from fnc.plots.learning import fit, history
from fnc.plots.maps import extrapolation, quantisation, surface
from fnc.plots.memberships import terms
from fnc.plots.runs import loop, response

__all__ = [
    "extrapolation",
    "fit",
    "history",
    "loop",
    "quantisation",
    "response",
    "structure",
    "surface",
    "terms",
]
