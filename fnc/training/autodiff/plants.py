"""A plant in a graph: its outputs are there at once, and `drive` closes the loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fnc.base.arrays import Floats
from fnc.models import formula
from fnc.models.narx_arrays import NarxArrays
from fnc.plants import Plant, Scenario
from fnc.plants.curves import Curve, parsed
from fnc.plants.logs import open_loop
from fnc.plants.packing import output_table
from fnc.training.autodiff.graph import Graph, Node, NoGradientError, Value, node_array
from fnc.training.autodiff.recurrence import Cases, Recurrence

_PROBE = 60  # samples on which a Python function must agree with its recording


def _case(plant: Plant, start: Mapping[str, float]) -> dict[str, Any]:
    """All the numbers by which one case of a plant differs from another."""
    rest, state = plant.rest, list((plant.rest.states | {**start}).values())
    return {
        "constants": [] if plant.narx or plant.function else list(plant.motion.constants),
        "state": state,
        "row": plant.first_row(state),
        "inputs": list(rest.inputs.values()),
        "dead_zones": [each.dead_zone for each in plant.signals.inputs.values()],
        "offsets": [plant.input_offset, plant.output_offset],
        "gain": [plant.gain, *rest.outputs.values()],
    }


class RecordedPlant:
    """It starts at rest, or from `row` and `state`, which are as `Packed` has them.

    With `per_case`, its start and its parameters are settings of the graph: see `settings`. Its
    whole periods of dead time are always those of `plant`.
    """

    next_outputs: dict[str, Node]  # these two, once it is driven
    next_states: dict[str, Node]

    def __init__(
        self,
        graph: Graph,
        plant: Plant,
        row: Sequence[Value] | None = None,
        state: Sequence[Value] | None = None,
        per_case: bool = False,
    ) -> None:
        self.graph, self.plant, signals = graph, plant, plant.signals
        self._case = _case(plant, {})
        self._varying = [key for key in self._case if per_case and self._may_vary(key)]
        for key in self._varying:
            self._case |= {key: [graph.setting() for _ in self._case[key]]}
        self.row, self._table = row or self._case["row"], output_table(plant)
        self.state = [] if plant.narx else list(map(graph.memory, state or self._case["state"]))
        self._inner = list(map(graph.memory, self.row[-len(signals.outputs) :]))
        self.rest_inputs = dict(zip(signals.inputs, self._case["inputs"], strict=True))
        self.states = dict(zip(signals.states, self.state, strict=False))
        # An output that is a state shares its memory, which keeps a linearised loop minimal.
        for place, name in enumerate(signals.outputs):
            if (plant.function or (plant.equations and name in self.states)) and not row:
                self._inner[place] = self.state[place] if plant.function else self.states[name]
        self.outputs = self._sensed(self._inner)
        self.output = next(iter(self.outputs.values()))

    def _may_vary(self, key: str) -> bool:
        plant = self.plant
        if key == "dead_zones":
            return any(self._case[key])
        return not (plant.equations and key in ("offsets", "gain"))

    def settings(self, plant: Plant, start: Mapping[str, float] | None = None) -> list[float]:
        """A case's values of this plant's settings, for a varied plant and a start by name."""
        case = _case(plant, start or {})
        return [value for key in self._varying for value in case[key]]

    def drive(self, given: Value | Mapping[str, Value]) -> None:
        """Apply the inputs and disturbances until the next sample; those left out are at rest.

        One value alone is the first input. The actuators' limits are the caller's to keep.
        """
        graph, plant = self.graph, self.plant
        v = self._acting(
            given if isinstance(given, Mapping) else {next(iter(self.rest_inputs)): given}
        )
        lines = list(zip(v, plant.whole_delays, plant.columns, strict=True))
        now, before = (
            [graph.delayed(value, delay + k, self.row[column]) for value, delay, column in lines]
            for k in (0, 1)
        )
        state: list[Any] = []
        if plant.narx:
            inner: list[Any] = self._narx_step(plant.narx.arrays(), now)
        elif plant.function:
            state = _called(plant.function, self.state, node_array(now) if now[1:] else now[0])
            inner = state[: len(self._inner)]
        else:
            leaves = [*self._case["constants"], *self.state, *now, *before]
            results = plant.motion.step.run(leaves, graph.dot)
            state, inner = results[: len(self.state)], results[len(self.state) :]
        for memory, value in zip([*self.state, *self._inner], [*state, *inner], strict=True):
            graph.feed(memory, value)
        self.next_states = dict(zip(self.states, map(graph.node, state), strict=False))
        self.next_outputs = self._sensed(list(map(graph.node, inner)))

    def _acting(self, given: Mapping[str, Value]) -> list[Value]:
        plant, found = self.plant, []
        for (name, rest), half in zip(
            self.rest_inputs.items(), self._case["dead_zones"], strict=True
        ):
            u: Any = self.graph.node(given.get(name, rest))
            u = u - u.clip(-half, half) if half else u
            u = _curved(u, plant.input_curve, "u", plant.input_table())
            found.append(u if plant.equations else u - self._case["offsets"][0])
        return found + [
            given.get(n, each.resting) for n, each in plant.signals.disturbances.items()
        ]

    def _sensed(self, inner: Sequence[Node]) -> dict[str, Node]:
        plant, (gain, *rests), found = self.plant, self._case["gain"], {}
        for (name, sensor), w, rest in zip(
            plant.signals.outputs.items(), inner, rests, strict=True
        ):
            y = _curved(w, plant.output_curve, "y", self._table)
            if isinstance(gain, Node) or gain != 1:
                level = _curved(self.graph.node(rest), plant.output_curve, "y", self._table)
                y = level + gain * (y - level)
            y = y if plant.equations else y + self._case["offsets"][1]
            if sensor.wraps and sensor.range:
                low, high = sensor.range
                y = low + (y - low) % (high - low)
            found[name] = y
        return found

    def _narx_step(self, model: NarxArrays, now: Sequence[Node]) -> list[Node]:
        """The next outputs. Inputs that are not driven stay at rest."""
        graph, first = self.graph, len(self.row) - len(self._inner)
        changes = {
            int(column): graph.memory(0.0) for column in model.places[:, 2] if column < first
        }
        moving = dict(zip(self.plant.columns, now, strict=True))
        moving |= changes | dict(enumerate(self._inner, first))
        x = []
        for signal, lag, zone, limits in zip(
            model.signals, model.lags, model.dead_zones, model.limits, strict=False
        ):
            value = graph.node(self.row[signal])
            if signal in moving:
                value = graph.delayed(moving[signal], max(int(lag) - 1, 0), value)
            x.append(_beyond(value, *zone).clip(*limits))
        found = []
        for k, (friction, low, high) in enumerate(model.ends):
            value = _beyond(_system_output(graph, model, k, x), -friction, friction)
            if (column := model.places[k, 2]) in changes:
                graph.feed(changes[column], value)
                value = (self._inner[k] + value).clip(low, high)
            found.append(value)
        return found


def _beyond(value: Node, low: float, high: float) -> Node:
    return value - value.clip(low, high) if low or high else value


def _system_output(graph: Graph, model: NarxArrays, output: int, regressors: list[Node]) -> Node:
    rules, limits = slice(*model.places[output, :2]), model.limits[len(regressors) + output]
    consequents, sharpness = model.consequents[rules], model.sharpness[rules]
    own = np.flatnonzero(consequents[:, :-1].any(axis=0) | sharpness.any(axis=0))
    middles = model.limits[own].mean(axis=1)  # taken off, so that squares lose no digits
    x = [regressors[j] - middle for j, middle in zip(own, middles, strict=True)]
    factors = consequents[:, own]
    planes = np.column_stack([factors, factors @ middles + consequents[:, -1]])
    values = [graph.node(graph.dot([*x, 1], plane)) for plane in planes.tolist()]
    if len(values) == 1:
        return values[0].clip(*limits)
    centres, sharpness = model.centres[rules, own] - middles, sharpness[:, own]
    constants = (sharpness * centres**2).sum(axis=1)
    factors = np.column_stack([-sharpness / 2, sharpness * centres, -constants / 2])
    logs = [graph.dot([*(each * each for each in x), *x, 1], row) for row in factors.tolist()]
    top = graph.greatest(logs)  # taken off, so that the strengths cannot all underflow
    strengths = [np.exp(log - top) for log in logs]
    return (graph.dot(strengths, values) / graph.total(strengths)).clip(*limits)


def recorded_plant(graph: Graph, plant: Plant, per_case: bool = False) -> RecordedPlant:
    """At rest. A Python function is refused unless its recording agrees with it on random input."""
    if plant.function and not _agrees(plant):
        raise NoGradientError("the plant's function, which differs from its recording")
    return RecordedPlant(graph, plant, per_case=per_case)


def _agrees(plant: Plant) -> bool:
    inputs = plant.signals.inputs
    low, high = np.transpose([each.range or (-1, 1) for each in inputs.values()])
    commands = np.random.default_rng(0).uniform(low, high, (_PROBE, len(inputs)))
    commands[:3] = np.clip([0 * low, low, high], low, high)  # where a test for equality is likely
    at_rest = Scenario(duration_s=1, start={n: plant.rest.states[n] for n in plant.signals.states})
    expected = open_loop(at_rest.world(plant, _PROBE), commands)
    probe = RecordedPlant(graph := Graph(len(inputs)), plant)
    probe.drive(dict(zip(inputs, graph.inputs, strict=True)))
    run = Recurrence(graph, list(probe.outputs.values()))
    found = run.traces(np.empty(0), Cases.of(commands[None]))[0]
    # Within the probe, an unstable plant may overflow or magnify rounding without bound.
    is_tame = np.abs(expected) < 1e6 * (np.nanmax(np.abs(expected[:10])) + (high - low).max())
    return bool(np.allclose(found[is_tame], expected[is_tame], rtol=1e-6, atol=1e-9))


def _called(function: Any, state: list[Node], u: Any) -> list[Value]:
    try:
        after = list(np.ravel(np.asarray(function(node_array(state), u), object)))
    except (TypeError, AttributeError, ValueError) as error:
        raise NoGradientError(
            f"the plant's function, which takes only floats ({error}); numpy's can be recorded"
        ) from None
    if any(isinstance(each, Node) and each.graph is not state[0].graph for each in after):
        raise NoGradientError("the plant's function, which keeps values outside its state")
    return after


def _curved(x: Any, curve: Curve | None, variable: str, table: Floats) -> Any:
    """A formula is held where its table ends, which is where it stops being defined."""
    if curve is None:
        return x
    if not isinstance(curve, str):
        return x.graph.interpolate(x, *table.tolist())
    row = node_array([[x.clip(*table[0, [0, -1]])]])
    return x.graph.node(formula.evaluate(parsed(curve, variable), row, row)[0])
