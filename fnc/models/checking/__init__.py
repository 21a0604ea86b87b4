"""Faults in a design, each with an input that shows it."""

from dataclasses import replace

from fnc.models.checking.coverage import holes
from fnc.models.checking.finding import Finding
from fnc.models.checking.networks import network_faults
from fnc.models.checking.ranges import range_faults
from fnc.models.checking.rules import clashes, dead_rules
from fnc.models.checking.survey import Survey
from fnc.models.checking.terms import terms_without_area, unused_terms
from fnc.models.fuzzy import FuzzySystem
from fnc.models.kinds import Model
from fnc.models.neural import ClusterNetworks, DecisionTable, FuzzyNetwork

__all__ = ["Finding", "findings"]

_RULE_CHECKS = (clashes, dead_rules, unused_terms)
_CHECKS = (holes, terms_without_area, *_RULE_CHECKS, range_faults)


def findings(model: Model) -> list[Finding]:
    """What is wrong or suspect in a design. The same design always gives the same list."""
    if isinstance(model, FuzzySystem):
        survey = Survey(model)
        return [finding for check in _CHECKS for finding in check(survey)]
    if isinstance(model, DecisionTable):
        return findings(model.original)
    if isinstance(model, ClusterNetworks):
        return list(network_faults(model))
    if isinstance(model, FuzzyNetwork):
        survey = Survey(model.system)
        found = [*holes(survey), *(each for check in _RULE_CHECKS for each in check(survey))]
        found = [replace(each, at=each.at and each.at[: len(model.inputs)]) for each in found]
        kinds = {finding.kind for finding in found}
        return found + [each for each in network_faults(model) if each.kind not in kinds]
    # A block has inputs of its own, so the point that shows a fault goes into the message.
    return [
        Finding(finding.kind, f"in '{block.name}': {finding.text(block)}")
        for block in getattr(model, "fuzzy_systems", list)()
        for finding in findings(block)
    ]
