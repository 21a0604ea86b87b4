"""What each format calls the operators. Writers use the first name for each meaning."""

from collections.abc import Mapping
from dataclasses import dataclass

from fnc.models.fuzzy import Aggregation, AndNorm, Method, OrNorm


@dataclass(frozen=True)
class Vocabulary:
    ands: Mapping[str, AndNorm]
    ors: Mapping[str, OrNorm]
    sums: tuple[str, ...]
    methods: Mapping[str, Method]

    @property
    def aggregations(self) -> Mapping[str, Aggregation]:
        return {**self.ors, **dict.fromkeys(self.sums, "sum")}

    def word(self, meaning: str) -> str:
        names: dict[str, str] = {**self.ands, **self.aggregations, **self.methods}
        return next(name for name in names if names[name] == meaning)


FIS = Vocabulary(
    ands={
        "min": "min",
        "prod": "product",
        "algebraic_product": "product",
        "einstein_product": "einstein_product",
        "bounded_difference": "bounded_difference",
    },
    ors={
        "max": "max",
        "probor": "probor",
        "algebraic_sum": "probor",
        "einstein_sum": "einstein_sum",
        "bounded_sum": "bounded_sum",
    },
    sums=("sum",),
    methods={
        "centroid": "centroid",
        "bisector": "bisector",
        "mom": "mom",
        "som": "som",
        "lom": "lom",
        "wtaver": "weighted_average",
        "wtsum": "weighted_sum",
    },
)

FLL = Vocabulary(
    ands={
        "Minimum": "min",
        "AlgebraicProduct": "product",
        "EinsteinProduct": "einstein_product",
        "BoundedDifference": "bounded_difference",
    },
    ors={
        "Maximum": "max",
        "AlgebraicSum": "probor",
        "EinsteinSum": "einstein_sum",
        "BoundedSum": "bounded_sum",
    },
    sums=("UnboundedSum",),
    methods={
        "Centroid": "centroid",
        "Bisector": "bisector",
        "MeanOfMaximum": "mom",
        "SmallestOfMaximum": "som",
        "LargestOfMaximum": "lom",
        "WeightedAverage": "weighted_average",
        "WeightedSum": "weighted_sum",
    },
)

# fuzzylite's reader of .fcl also takes the names of its own language.
FCL = Vocabulary(
    ands={
        "MIN": "min",
        "PROD": "product",
        "EPROD": "einstein_product",
        "BDIF": "bounded_difference",
        **FLL.ands,
    },
    ors={
        "MAX": "max",
        "ASUM": "probor",
        "PROBOR": "probor",
        "ESUM": "einstein_sum",
        "BSUM": "bounded_sum",
        **FLL.ors,
    },
    sums=("UnboundedSum", "SUM"),
    methods={
        "COG": "centroid",
        "COA": "bisector",
        "MM": "mom",
        "LM": "som",
        "RM": "lom",
        "COGS": "weighted_average",
        "COGF": "weighted_average",
        "COGSS": "weighted_sum",
        "MOM": "mom",
        "SOM": "som",
        "LOM": "lom",
        **FLL.methods,
    },
)

# De Morgan's pairs: the OR that goes with each AND.
DUAL_OR: dict[AndNorm, OrNorm] = {
    "min": "max",
    "product": "probor",
    "einstein_product": "einstein_sum",
    "bounded_difference": "bounded_sum",
}
DUAL_AND: dict[OrNorm, AndNorm] = {dual: norm for norm, dual in DUAL_OR.items()}
