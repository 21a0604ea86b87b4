"""Training the networks: the three stages of a controller, clusters, relations and tables.

It uses `training` and what that uses. Its functions load on first use, since numba is slow to
import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fnc.neural.clusters import cluster_networks
    from fnc.neural.relations import learn_relation, memory, sanchez
    from fnc.neural.rulebase import rules_from_data
    from fnc.neural.sigmoids import sigmoid_term
    from fnc.neural.tables import decision_table
    from fnc.neural.training import evolve, train

_HOME_OF = {
    "cluster_networks": "clusters",
    "decision_table": "tables",
    "evolve": "training",
    "learn_relation": "relations",
    "memory": "relations",
    "rules_from_data": "rulebase",
    "sanchez": "relations",
    "sigmoid_term": "sigmoids",
    "train": "training",
}

__all__ = [
    "cluster_networks",
    "decision_table",
    "evolve",
    "learn_relation",
    "memory",
    "rules_from_data",
    "sanchez",
    "sigmoid_term",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
