"""The lowering of each neural kind of model."""

from fnc.compiler.lower.context import Lowering
from fnc.compiler.lower.neural.clusters import lower_clusters
from fnc.compiler.lower.neural.network import lower_network
from fnc.compiler.lower.neural.table import lower_table

LOWERINGS: dict[str, Lowering] = {
    "network": lower_network,
    "clusters": lower_clusters,
    "table": lower_table,
}
