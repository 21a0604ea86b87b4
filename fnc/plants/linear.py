"""Linear dynamics, from any of their written forms to a sampled state space."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fnc.base.arrays import Floats
from fnc.base.errors import InputError


@dataclass(frozen=True)
class Sampled:
    """x ← a x + now v[k − delay] + before v[k − delay − 1], then w = c x + d v[k − delay].

    So the output is read just before the next command takes effect.
    """

    a: Floats
    now: Floats
    before: Floats
    c: Floats
    d: float
    delay: int

    @property
    def integrates(self) -> bool:
        return bool(np.abs(np.linalg.eigvals(self.a) - 1).min(initial=1) < 1e-7)

    def rest(self, v: float) -> Floats:
        """The state under a constant input, or zero where there is no such state."""
        if self.integrates:
            return np.zeros(len(self.a))
        push = (self.now + self.before) * v
        return np.linalg.solve(np.eye(len(self.a)) - self.a, push).astype(float)


Space = tuple[Floats, Floats, Floats, float]


def realised(numerator: Floats, denominator: Floats, step: float) -> Space:
    """The observability form, with time counted in units of `step`.

    Its states are the output and its derivatives (or next values), so they keep their meaning
    when a coefficient changes in mid-run.
    """
    order = len(denominator) - 1
    powers = step ** np.arange(order + 1) / denominator[0]
    poles = denominator * powers
    zeros = np.pad(numerator, (order + 1 - len(numerator), 0)) * powers
    markov = np.zeros(order + 1)
    for i in range(order + 1):
        markov[i] = zeros[i] - poles[i:0:-1] @ markov[:i]
    a = np.eye(order, k=1)
    a[-1:] = -poles[:0:-1]
    return a, markov[1:], np.eye(1, order)[0], float(markov[0])


def held(space: Space, delay: float) -> Sampled:
    """Exact sampling, at a period of one, behind a zero-order hold and any dead time."""
    from scipy.linalg import expm

    a, b, c, d = space
    whole = int(delay + 1e-9)
    part = max(delay - whole, 0.0)
    joint = np.zeros((len(a) + 1,) * 2)
    joint[:-1] = np.column_stack([a, b])
    with np.errstate(all="ignore"):
        full, late = expm(joint)[:-1], expm(joint * (1 - part))[:-1, -1]
    if not np.isfinite(full).all():
        raise InputError("the plant grows without bound within one period")
    return Sampled(full[:, :-1], late, full[:, -1] - late, c, d, whole)


def keys_of(system: Any) -> dict[str, Any]:
    """A system of scipy's or python-control's, as the keys of a Plant."""
    keys: dict[str, Any]
    if hasattr(system, "to_tf") and hasattr(system, "gain"):
        system = system.to_tf()
    if hasattr(system, "A"):
        if np.shape(system.D) != (1, 1):
            raise InputError("the plant must have one input and one output")
        keys = {name: np.asarray(getattr(system, name.upper()), float) for name in "abcd"}
        keys |= {"b": keys["b"].ravel(), "c": keys["c"].ravel(), "d": keys["d"][0, 0]}
    elif hasattr(system, "den"):
        numerator, denominator = system.num, system.den
        while np.ndim(numerator[0]):  # a list for each output, and for each input
            if len(numerator) > 1:
                raise InputError("the plant must have one input and one output")
            numerator = numerator[0]
        keys = {"numerator": np.asarray(numerator), "denominator": np.ravel(denominator)}
    else:
        raise InputError(f"a {type(system).__name__} is not a plant")
    keys = {name: value.tolist() for name, value in keys.items()}
    step = getattr(system, "dt", None)
    if step:
        keys |= {"discrete": True} | ({} if step is True else {"period_s": float(step)})
    return keys
