"""The signals of each form of plant, where its table names them and where it does not."""

from typing import Any, NamedTuple

from fnc.base.errors import InputError
from fnc.models.dynamic.blocks import Range
from fnc.models.narx import Narx
from fnc.plants.keys import PlantKeys
from fnc.plants.signals import (
    COMMAND,
    MEASUREMENT,
    REFERENCE,
    Actuator,
    Sensor,
    Setpoint,
    Signals,
    StateVariable,
    require_known,
)

# Each key of a single loop, and what takes its place beside the tables that name signals.
_SINGLE_LOOP = {
    "input_range": "give the range under inputs",
    "output_range": "give the range under references",
    "control": "name the model's input under inputs",
    **dict.fromkeys(
        ("input_curve", "output_curve", "input_offset", "output_offset"), "write it in equations"
    ),
}
_OF_EQUATIONS = ("substeps", "time_unit_s")


class _Sizes(NamedTuple):
    channels: int
    outputs: int
    states: int  # that can be named


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}{number}" for number in range(1, count + 1)]


def signals_of(plant: PlantKeys) -> Signals:
    _check_keys(plant)
    sizes = _sizes(plant)
    inputs, outputs, references = plant.inputs, plant.outputs, plant.references
    if plant.narx and plant.narx.others:
        inputs, outputs, references = _of_model(plant, plant.narx)
    if not inputs:
        count = sizes.channels - len(plant.disturbances)
        inputs = dict.fromkeys(numbered("u", count) if count > 1 else [COMMAND], Actuator())
    if not outputs:
        names = numbered("y", sizes.outputs) if sizes.outputs > 1 else [MEASUREMENT]
        outputs = dict.fromkeys(names, Sensor())
    if plant.is_single_loop:
        logged = _rising(plant.narx.logged.output_range) if plant.narx else None
        known: Any = plant.output_range or logged  # None leaves it to the controller
        references = {REFERENCE: Setpoint.model_construct(range=known, of=MEASUREMENT)}
    for place, taken, given in (
        ("inputs and disturbances", sizes.channels, len(inputs) + len(plant.disturbances)),
        ("outputs", sizes.outputs, len(outputs)),
    ):
        if taken != given:
            raise InputError(f"{place}: {given} are named, but the dynamics have {taken}")
    inputs = {name: _actuator(plant, name, each) for name, each in inputs.items()}
    states = _states(plant, sizes.states)
    return Signals(inputs, outputs, references, plant.disturbances, states).completed()


def _of_model(
    plant: PlantKeys, model: Narx
) -> tuple[dict[str, Actuator], dict[str, Sensor], dict[str, Setpoint]]:
    """A model with several outputs names its own signals, and its log gives their ranges."""
    names = [signal.name for signal in model.outputs]
    require_known(plant.outputs, names, "outputs", "output")
    inputs = plant.inputs or {signal.name: Actuator(unit=signal.unit) for signal in model.inputs}
    outputs, usual = {}, {}
    for signal, equation in zip(model.outputs, model.equations, strict=True):
        (low, high), given = equation.logged.output_range, plant.outputs.get(signal.name, Sensor())
        wide = _rising((low - (high - low), high + (high - low)))
        known = {"range": wide, "noise": equation.logged.noise, "unit": signal.unit}
        outputs[signal.name] = Sensor(**known | given.model_dump(exclude_unset=True))
        # Coupled outputs cannot be at opposite ends at once, so references keep to the middle.
        if middle := _rising((low + (high - low) / 4, high - (high - low) / 4)):
            usual[f"{signal.name}_reference"] = Setpoint(range=middle, of=signal.name)
    order = [*plant.outputs, *(name for name in names if name not in plant.outputs)]
    references = {
        name: each.replace(of=each.of or "".join(order[place : place + 1]))
        for place, (name, each) in enumerate(plant.references.items())
    }
    # With fewer actuators than outputs, nothing says which to follow, so all are held at rest.
    is_square = len(inputs) >= len(outputs)
    return inputs, outputs, references or (usual if is_square else {})


def _rising(ends: Range) -> Range | None:
    return ends if ends[0] < ends[1] else None


def _check_keys(plant: PlantKeys) -> None:
    defaults = {key: field.default for key, field in type(plant).model_fields.items()}
    stated = {
        key for key in (*_SINGLE_LOOP, *_OF_EQUATIONS) if getattr(plant, key) != defaults[key]
    }
    for key in _OF_EQUATIONS:
        if key in stated and not plant.equations:
            raise InputError(f"{key}: it applies only to equations")
    for key, advice in _SINGLE_LOOP.items():
        if key in stated and not plant.is_single_loop:
            raise InputError(f"{key}: it is for a single loop with no named signals; {advice}")
    if plant.equations and plant.discrete:
        raise InputError("discrete: write a difference equation as next(x) = ...")


def _sizes(plant: PlantKeys) -> _Sizes:
    channels = max(len(plant.inputs), 1) + len(plant.disturbances)
    if plant.parsed:
        known = [*plant.parsed.states, *plant.parsed.formulas]
        require_known(plant.outputs, known, "outputs", "state or line for")
        return _Sizes(channels, len(plant.outputs), len(plant.parsed.states))
    if plant.narx:
        names = [signal.name for signal in plant.narx.inputs]
        require_known(plant.inputs, names, "inputs", "input")
        require_known(plant.disturbances, names, "disturbances", "input")
        if plant.disturbances and not plant.inputs:
            raise InputError("inputs: name the model's input that the controller drives")
        if plant.narx.others and not plant.inputs:
            channels = len(names)
        return _Sizes(channels, len(plant.narx.outputs), 0)
    if plant.function:
        order = len(plant.initial_state)
        return _Sizes(channels, min(max(len(plant.outputs), 1), order), order)
    outputs, channels = plant.matrices[3].shape if plant.a else (1, 1)
    return _Sizes(channels, outputs, len(plant.a or ()))


def _actuator(plant: PlantKeys, name: str, given: Actuator) -> Actuator:
    limits = given.range or plant.input_range
    if plant.narx and not limits:
        names = [signal.name for signal in plant.narx.inputs]
        own = name if plant.inputs or plant.narx.others else plant.control or names[0]
        limits = plant.narx.inputs[names.index(own)].range
    if limits and given.rest is not None and not limits[0] <= given.rest <= limits[1]:
        raise InputError(f"inputs.{name}: rest lies outside the range")
    delay = plant.dead_time_s if given.dead_time_s is None else given.dead_time_s
    return given.model_copy(update={"range": limits, "dead_time_s": delay})


def _states(plant: PlantKeys, order: int) -> dict[str, StateVariable]:
    """Those of matrices or a function are x1, x2, ..., unless the table names them all."""
    names = list(plant.parsed.states) if plant.parsed else numbered("x", order)
    if not plant.parsed:
        if len(plant.states) == order and set(plant.states) != set(names):
            names = list(plant.states)
        if limited := [name for name, each in plant.states.items() if each.limits]:
            raise InputError(f"states.{limited[0]}.limits: only equations can have hard stops")
    require_known(plant.states, names, "states", "state")
    return {name: plant.states.get(name, StateVariable()) for name in names}
