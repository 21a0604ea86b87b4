"""Blocks that go on learning on the chip. Errors inside `dead_zone` teach nothing."""

from typing import Literal, Self

from pydantic import Field, model_validator

from fnc.models.dynamic.blocks import (
    Delay,
    Filter,
    Grid,
    Integrator,
    Limit,
    Magnitude,
    NotNegative,
    Positive,
    Product,
    Range,
    Reciprocal,
    RuleWeights,
    Steps,
    Sum,
    Weight,
)
from fnc.models.dynamic.composites import Change, Composite, DeadZone, Parts, difference

Rates = tuple[NotNegative, NotNegative, NotNegative]  # proportional, integral, derivative


class AdaptiveRules(Grid, Composite):
    """Rules that learn from the signal `by`. It is blamed on those active `lag` samples ago.

    Args:
        by: The name of the error signal.
        dead_zone: Smaller errors, in the unit of `by`, teach nothing.
        lag: In samples.
    """

    block: Literal["adaptive_rules"] = "adaptive_rules"
    by: str
    dead_zone: NotNegative = 0.0
    lag: Steps = 1

    def parts(self, period: float) -> Parts:
        blamed = tuple(self.own(f"blamed{i}") for i in range(1, len(self.of) + 1))
        for name, signal in zip(blamed, self.of, strict=True):
            yield Delay(name=name, of=signal, steps=self.lag)
        grid = {key: getattr(self, key) for key in Grid.model_fields}
        lesson = self.own("lesson") if self.dead_zone else self.by
        yield RuleWeights(**grid, by=lesson, blamed=blamed)

    def last_parts(self, period: float) -> Parts:
        if self.dead_zone:
            lesson = DeadZone(name=self.own("lesson"), of=self.by, width=self.dead_zone)
            yield from lesson.parts(period)


class Learner(Composite):
    """A controller that learns from the error.

    Args:
        reference, measurement: Names of signals.
        scale: The size of a large error. Learning rates apply to errors as shares of it.
        dead_zone: Smaller errors, in the measurement's unit, teach nothing.
        range: The limits of its value.
        rate: The fastest change of its value, a second.
    """

    reference: str = "reference"
    measurement: str = "measurement"
    scale: Positive
    dead_zone: NotNegative = 0.0
    range: Range
    rate: Positive | None = None
    weight_range: Range

    @model_validator(mode="after")
    def _check_weight_range(self) -> Self:
        if not 0 < self.weight_range[0] <= 1 <= self.weight_range[1]:
            raise ValueError(
                "'weight_range' must hold 1 and stay above 0: it multiplies the weights"
            )
        return self

    def _errors(self, period: float) -> Parts:
        own = self.own
        yield difference(own("e"), self.reference, self.measurement)
        yield from DeadZone(name=own("lesson"), of=own("e"), width=self.dead_zone).parts(period)


class NeuronPid(Learner):
    """u ← u + gain Σ w b / Σ w with b = (Δe, e, Δ²e), and then w ← retention w + η e |u| b.

    Args:
        gain: Command per unit of error, with the sign of the plant's gain.
        weights: The first w of Δe, e and Δ²e.
        weight_range: The weights' limits, as multiples of their first values.
        learning_rates: η of each weight.
        retention: The share of a weight that is kept at each step.
    """

    block: Literal["neuron_pid"] = "neuron_pid"
    gain: float
    weights: tuple[Positive, Positive, Positive] = (0.5, 0.05, 0.1)
    weight_range: Range = (0.5, 2.0)
    learning_rates: Rates = (0.05, 0.005, 0.05)
    retention: float = Field(1.0, gt=0, le=1)

    def parts(self, period: float) -> Parts:
        own = self.own
        yield from self._errors(period)
        yield from Change(name=own("de"), of=own("e")).parts(period)
        yield from Change(name=own("dde"), of=own("de")).parts(period)
        inputs = dict(zip("pid", (own("de"), own("e"), own("dde")), strict=True))
        for (x, signal), initial in zip(inputs.items(), self.weights, strict=True):
            bounds = initial * self.weight_range[0], initial * self.weight_range[1]
            yield Weight(name=own(f"w{x}"), by=own(f"dw{x}"), rate=1, range=bounds, initial=initial)
            yield Product(name=own(x), of=(own(f"w{x}"), signal))
        yield Sum(name=own("net"), of={own(x): 1 for x in inputs})
        yield Sum(name=own("total"), of={own(f"w{x}"): 1 for x in inputs})
        yield Reciprocal(name=own("norm"), of=own("total"))
        yield Product(name=own("mean"), of=(own("net"), own("norm")))
        gain = self.gain / period
        yield Integrator(
            name=self.name, of=own("mean"), gain=gain, range=self.range, rate=self.rate
        )
        yield from self._learning(inputs)

    def _learning(self, inputs: dict[str, str]) -> Parts:
        own, unit = self.own, self.scale**2 * max(map(abs, self.range))
        yield Magnitude(name=own("size"), of=self.name)
        yield Product(name=own("drive"), of=(own("lesson"), own("size")))
        is_gated = self.retention < 1 and self.dead_zone > 0
        if is_gated:  # forgetting, too, fades out toward the dead zone
            yield Magnitude(name=own("excess"), of=own("lesson"))
            yield Limit(name=own("gate"), of=own("excess"), range=(0, self.dead_zone))
        for (x, signal), rate in zip(inputs.items(), self.learning_rates, strict=True):
            yield Product(name=own(f"hebb{x}"), of=(own("drive"), signal))
            forgotten = {own(f"w{x}"): self.retention - 1}
            if is_gated:
                yield Product(name=own(f"old{x}"), of=(own(f"w{x}"), own("gate")))
                forgotten = {own(f"old{x}"): (self.retention - 1) / self.dead_zone}
            yield Sum(name=own(f"dw{x}"), of={own(f"hebb{x}"): rate / unit} | forgotten)


class PidNetwork(Learner):
    """Reference and measurement feed a P, an I and a D neuron, and those one output neuron.

    Weights start at 1, where the network is the PID of kp, ki and kd. They descend the gradient of
    e² / 2, with the plant taken as a delay of `lag` samples. The I neuron's two input weights stay
    equal, since any gap between them would be a steady-state offset.

    Args:
        kp, ki, kd: The gains that it starts with, as in `Pid`.
        centre: The reference at which the input neurons give zero.
        weight_range, input_weight_range: The limits of the output weights, and of the input
            weights.
        learning_rates: Of the output weights of the P, I and D neurons.
        input_learning_rate: Of the input weights.
        lag: Samples until a command shows in the measurement.
    """

    block: Literal["pid_network"] = "pid_network"
    kp: float
    ki: float
    kd: float = 0.0
    centre: float = 0.0
    weight_range: Range = (0.25, 4.0)
    input_weight_range: Range = (0.8, 1.25)
    learning_rates: Rates = (0.2, 0.01, 1.0)
    input_learning_rate: NotNegative = 0.01
    lag: Steps = 1

    def parts(self, period: float) -> Parts:
        own = self.own
        yield from self._errors(period)
        for x, signal, sign in (("r", self.reference, 1), ("y", self.measurement, -1)):
            yield Sum(name=own(f"p{x}"), of={signal: sign}, offset=-sign * self.centre)
            yield from Change(name=own(f"d{x}"), of=signal, gain=sign).parts(period)
        for neuron in "pd":
            for x in (f"{neuron}r", f"{neuron}y"):
                yield self._weight(f"w{x}", self.input_learning_rate, self.input_weight_range)
                yield Product(name=own(f"in{x}"), of=(own(f"w{x}"), own(x)))
            yield Sum(name=own(f"net{neuron}"), of={own(f"in{neuron}{x}"): 1 for x in "ry"})
            yield Limit(name=own(neuron), of=own(f"net{neuron}"), range=(-self.scale, self.scale))
        hidden = {"p": own("p"), "i": own("e"), "d": own("d")}
        for (x, signal), rate in zip(hidden.items(), self.learning_rates, strict=True):
            yield self._weight(f"v{x}", rate, self.weight_range)
            yield Product(name=own(f"out{x}"), of=(own(f"v{x}"), signal))
        yield Sum(name=own("direct"), of={own("outp"): self.kp, own("outd"): self.kd / period})
        yield Integrator(
            name=self.name,
            of=own("outi"),
            gain=self.ki,
            plus=own("direct"),
            range=self.range,
            rate=self.rate,
        )
        yield from self._gradients(period)

    def _weight(self, name: str, rate: float, bounds: tuple[float, float]) -> Weight:
        by = self.own(f"d{name}")
        return Weight(
            name=self.own(name), by=by, rate=rate / self.scale**2, range=bounds, initial=1
        )

    def _gradients(self, period: float) -> Parts:
        own = self.own
        # Only the recent past of the integral still shows in the error.
        yield Filter(name=own("i"), of=own("e"), time_constant=self.lag * period)
        for x in "pid":
            yield Delay(name=own(f"{x}_then"), of=own(x), steps=self.lag)
            yield Product(name=own(f"dv{x}"), of=(own("lesson"), own(f"{x}_then")))
        for neuron in "pd":
            yield Product(name=own(f"back{neuron}"), of=(own("lesson"), own(f"v{neuron}")))
        for x in "ry":
            then = own(f"p{x}_then")
            yield Delay(name=then, of=own(f"p{x}"), steps=self.lag)
            yield Product(name=own(f"dwp{x}"), of=(own("backp"), then))
            yield from Change(name=own(f"d{x}_then"), of=then).parts(period)
            yield Product(name=own(f"dwd{x}"), of=(own("backd"), own(f"d{x}_then")))
