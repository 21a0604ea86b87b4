"""Controllers whose stages are networks, and the decision table."""

from fnc.models.neural.clusters import ClusterNetworks
from fnc.models.neural.network import FuzzyNetwork
from fnc.models.neural.table import DecisionTable

__all__ = ["ClusterNetworks", "DecisionTable", "FuzzyNetwork"]
