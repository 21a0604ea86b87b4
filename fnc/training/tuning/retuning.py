"""Training a controller in the loop, as it is wired."""

from collections.abc import Iterator
from dataclasses import replace

from fnc.base.errors import InputError
from fnc.models.dynamic.controller import Controller
from fnc.plants import Plant, Requirements
from fnc.plants.signals import REFERENCE
from fnc.training.autodiff.graph import NoGradientError
from fnc.training.tuning.given import Learnable
from fnc.training.tuning.guarding import with_guards
from fnc.training.tuning.options import TuneOptions
from fnc.training.tuning.problem import Given
from fnc.training.tuning.result import Tuning
from fnc.training.tuning.saving import with_figures
from fnc.training.tuning.tuner import tune_plant

_FAR_WORSE = 1.5  # times the best linear law's cost: more than a lack of memory usually explains
_THIN_GAIN, _THIN_PHASE = 1.3, 15  # a factor, and degrees: half of what a cautious design keeps


def tuned(
    start: Controller | None,
    plant: Plant,
    options: TuneOptions,
    name: str,
    requirements: Requirements,
) -> Tuning:
    """With no `start`, the tuner chooses the structure too."""
    return with_guards(_learned(start, plant, options, name, requirements), plant, options.noise)


def _learned(
    start: Controller | None,
    plant: Plant,
    options: TuneOptions,
    name: str,
    requirements: Requirements,
) -> Tuning:
    if start is None:
        if options.freeze:
            raise InputError("freeze: it applies to a controller that you give, and there is none")
        return tune_plant(plant, options, name, requirements)
    if options.rules or options.method == "inverse":
        key = "rules" if options.rules else "method"
        raise InputError(f"{key}: this sets the structure, but the controller is given")
    learnable = Learnable(start.replace(name=name, tuning=None), options.freeze)
    given = Given(learnable.record, "as given", len(learnable.gains))
    try:
        tuning = tune_plant(plant, _served(start, plant, options), name, requirements, given)
    except NoGradientError as part:
        raise InputError(
            f"the controller cannot be trained in the loop, because of {part}"
        ) from None
    learned = ", ".join(learnable.changes(tuning.model))
    notes = (*tuning.notes, *_advice(tuning))
    return with_figures(replace(tuning, structure=f"as given; learned {learned}", notes=notes))


def _served(start: Controller, plant: Plant, options: TuneOptions) -> TuneOptions:
    """A single loop is trained within the controller's own ports."""
    if not plant.is_single_loop:
        return options
    references = next((s.range for s in start.inputs if s.name == REFERENCE), None)
    (low, high), (least, most) = start.outputs[0].range, plant.limits
    limits = options.limits or (max(low, least), min(high, most))
    return options.replace(references=options.references or references, limits=limits)


def _advice(tuning: Tuning) -> Iterator[str]:
    assert tuning.trial and tuning.linear_trial
    ratio = tuning.trial.cost / max(tuning.linear_trial.cost, 1e-300)
    if ratio > _FAR_WORSE:
        yield (
            f"it costs {ratio:.3g} times as much as the best linear law. Check the gains' signs, "
            "which stay, and what is frozen; or leave the controller out, and let fnc choose one"
        )
    if any(m.gain < _THIN_GAIN or m.phase_deg < _THIN_PHASE for m in tuning.trial.margins):
        yield (
            "its margins are thin near rest, where errors cost little, so it may ring; "
            "state the plant's uncertainty, or freeze the terms"
        )
