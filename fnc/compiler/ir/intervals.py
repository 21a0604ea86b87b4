"""The bound rule of each operation: from its operands' intervals to its result's."""

from collections.abc import Callable

from fnc.base.errors import VerificationError
from fnc.compiler.ir.expressions import Operation

Interval = tuple[int, int]

# One bit is kept spare, so that the reference's int64 holds every value and every difference.
LARGEST = 2**62


class ProofError(VerificationError):
    """The program might overflow, read outside an array, or read what it has not written."""


def unproved(what: str) -> ProofError:
    return ProofError(f"cannot prove that {what}")


def require(holds: bool, what: str) -> None:
    if not holds:
        raise unproved(what)


def hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def capacity(bounds: Interval) -> Interval:
    """Every value of the narrowest C type that holds `bounds`.

    At 64 bits that type is signed, so that the reference's int64 can hold any bytes of it.
    """
    for bits in (8, 16, 32):
        whole = (0, 2**bits - 1) if bounds[0] >= 0 else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        if within(bounds, whole):
            return whole
    return -(2**63), 2**63 - 1


def _sub(a: Interval, b: Interval) -> Interval:
    return a[0] - b[1], a[1] - b[0]


def _mul(a: Interval, b: Interval) -> Interval:
    corners = (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    return min(corners), max(corners)


def _shr(a: Interval, bits: Interval) -> Interval:
    require(within(bits, (0, 62)), "a shift count is in range")
    return min(a[0] >> bits[0], a[0] >> bits[1]), max(a[1] >> bits[0], a[1] >> bits[1])


def _shl(a: Interval, bits: Interval) -> Interval:
    require(within(bits, (0, 62)), "a shift count is in range")
    require(a[0] >= 0, "no negative value is shifted left")
    return a[0] << bits[0], a[1] << bits[1]


def _and(a: Interval, b: Interval) -> Interval:
    require(min(a[0], b[0]) >= 0, "bits are taken only from unsigned values")
    if a[0] == a[1] and b[0] == b[1]:
        return a[0] & b[0], a[0] & b[0]
    return 0, min(a[1], b[1])


def _or(a: Interval, b: Interval) -> Interval:
    require(min(a[0], b[0]) >= 0, "bits are set only in unsigned values")
    return max(a[0], b[0]), (1 << max(a[1], b[1]).bit_length()) - 1


def _distance(a: Interval, b: Interval) -> Interval:
    low, high = _sub(a, b)
    return max(low, -high, 0), max(high, -low)


def _excess(a: Interval, b: Interval) -> Interval:
    low, high = _sub(a, b)
    return max(low, 0), max(high, 0)


def _lerp(a: Interval, b: Interval, t: Interval, bits: Interval) -> Interval:
    # With t below 2^bits, the rounded step is at most |b - a|.
    require(bits in ((16, 16), (30, 30)), "an interpolation has 16 or 30 bits")
    require(within(t, (0, (1 << bits[0]) - 1)), "an interpolation stays between its ends")
    ends = hull(a, b)
    is_word = within(ends, (-(2**31), 2**31 - 1)) or within(ends, (0, 2**32 - 1))
    require(is_word, "interpolated values have at most 32 bits")
    return ends


def _fraction(part: Interval, whole: Interval, bits: Interval) -> Interval:
    require(min(part[0], whole[0]) >= 0, "a fraction has no negative operand")
    require(bits[0] == bits[1] and 1 <= bits[0] <= 30, "a fraction has 1 to 30 bits")
    require(whole[1] < LARGEST, "a remainder can be doubled")
    return 0, (1 << bits[0]) - 1


def _divide(dividend: Interval, divisor: Interval) -> Interval:
    require(within(dividend, (0, 2**32 - 1)), "a dividend is unsigned and has at most 32 bits")
    require(within(divisor, (0, 2**16 - 1)), "a divisor is unsigned and has at most 16 bits")
    return 0, 2**15 - 1


def _truth(always: bool, never: bool) -> Interval:
    """A condition's interval: (1, 1) is always true, (0, 0) never, and (0, 1) may be either."""
    return int(always), int(not never)


def _equal(a: Interval, b: Interval) -> Interval:
    return _truth(a[0] == a[1] == b[0] == b[1], a[1] < b[0] or b[1] < a[0])


RULES: dict[Operation, Callable[..., Interval]] = {
    Operation.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    Operation.SUB: _sub,
    Operation.MUL: _mul,
    Operation.NEG: lambda a: (-a[1], -a[0]),
    Operation.SHR: _shr,
    Operation.SHL: _shl,
    Operation.AND: _and,
    Operation.OR: _or,
    Operation.MIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    Operation.MAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    Operation.DISTANCE: _distance,
    Operation.EXCESS: _excess,
    Operation.LERP: _lerp,
    Operation.FRACTION: _fraction,
    Operation.DIVIDE: _divide,
    Operation.SELECT: lambda truth, a, b: a if truth[0] else hull(a, b) if truth[1] else b,
    Operation.LT: lambda a, b: _truth(a[1] < b[0], a[0] >= b[1]),
    Operation.LE: lambda a, b: _truth(a[1] <= b[0], a[0] > b[1]),
    Operation.GT: lambda a, b: _truth(a[0] > b[1], a[1] <= b[0]),
    Operation.GE: lambda a, b: _truth(a[0] >= b[1], a[1] < b[0]),
    Operation.EQ: _equal,
    Operation.NE: lambda a, b: _sub((1, 1), _equal(a, b)),
}

OPPOSITE = {
    Operation.LT: Operation.GE,
    Operation.LE: Operation.GT,
    Operation.GT: Operation.LE,
    Operation.GE: Operation.LT,
    Operation.EQ: Operation.NE,
    Operation.NE: Operation.EQ,
}


def narrowed(a: Interval, comparison: Operation, b: Interval) -> Interval:
    """What is left of `a` once `a comparison b` is known to hold."""
    low, high = a
    if comparison == Operation.LT:
        high = min(high, b[1] - 1)
    if comparison == Operation.GT:
        low = max(low, b[0] + 1)
    if comparison in (Operation.LE, Operation.EQ):
        high = min(high, b[1])
    if comparison in (Operation.GE, Operation.EQ):
        low = max(low, b[0])
    if comparison == Operation.NE and b[0] == b[1]:
        if low == b[0]:
            low += 1
        if high == b[0]:
            high -= 1
    return (low, high) if low <= high else a  # it cannot hold, so any interval is true there
