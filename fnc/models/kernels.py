"""Compiled defuzzification. All of it is in one file, so that numba's cache stays true.

A layer is an output set at a level. Its grades are stored for the run of nodes from `first` up to
`last` (exclusive), at `grades[shift + node]`; these three are the columns of `runs`.
"""

import numpy as np
from numba import njit, uint64

from fnc.base.arrays import Bools, Floats, Ints
from fnc.base.jit import kernel

MIN, PRODUCT, EINSTEIN_PRODUCT, BOUNDED_DIFFERENCE = range(4)
MAX, SUM, BOUNDED_SUM, PROBOR, EINSTEIN_SUM = range(5)
IMPLICATIONS = ("min", "product", "einstein_product", "bounded_difference")
AGGREGATIONS = ("max", "sum", "bounded_sum", "probor", "einstein_sum")

TIE = 1e-9  # grades this close, relatively, are equal maxima
ROUNDING = 1e-12  # the same for the two halves of an area, and for distances
POINT_WIDTH = 1e-9  # the weight of a lone maximum beside a plateau, as a share of the span
# The rows of a result. MASS is zero where there is no set; only maxima fill the last three.
MASS, VALUE, TOP, NEAREST, FARTHEST = range(5)

_vector = kernel(fastmath=True)


@_vector
def _imply(norm: int, level: float, grade: float) -> float:
    if norm == MIN:
        return level if level < grade else grade
    if norm == PRODUCT:
        return level * grade
    if norm == EINSTEIN_PRODUCT:
        return level * grade / (1 + (1 - level) * (1 - grade))
    if grade == 1 or level == 1:
        return level * grade
    return level + grade - 1 if level + grade > 1 else 0.0


@_vector
def _gather(norm: int, a: float, b: float) -> float:
    if norm == MAX:
        return a if a > b else b
    if norm == SUM:
        return a + b
    if norm == BOUNDED_SUM:
        return a + b if a + b < 1 else 1.0
    if norm == PROBOR:
        return a + b * (1 - a)
    return (a + b) / (1 + a * b)


@njit(inline="always")
def _stack(
    levels: Floats, row: int, runs: Ints, grades: Floats, imply: int, gather: int, total: Floats
) -> tuple[int, int]:
    """Aggregate the layers that fired into `total`. Gives the run of nodes that they touch."""
    first, last = len(total), 0
    for layer in range(len(runs)):
        level = levels[layer, row]
        if level > 0:
            start, stop = runs[layer, 0], runs[layer, 1]
            first, last = min(first, start), max(last, stop)
            # Unsigned indices spare numba's check for negative ones, so these loops vectorise.
            node, source = uint64(start), uint64(start + runs[layer, 2])
            if imply == MIN and gather == MAX:
                for i in range(uint64(stop - start)):
                    clipped = _imply(MIN, level, grades[source + i])
                    total[node + i] = _gather(MAX, total[node + i], clipped)
            else:
                for i in range(uint64(stop - start)):
                    implied = _imply(imply, level, grades[source + i])
                    total[node + i] = _gather(gather, total[node + i], implied)
    return first, max(first, last)


@_vector
def weighted_centroid(
    levels: Floats,
    runs: Ints,
    grades: Floats,
    imply: int,
    gather: int,
    weights: Floats,
    moments: Floats,
    total: Floats,
    result: Floats,
) -> None:
    """The centroid as a sum over nodes. `total` is zeroed scratch space, a number a node."""
    for row in range(levels.shape[1]):
        first, last = _stack(levels, row, runs, grades, imply, gather, total)
        mass = moment = 0.0
        for node in range(uint64(first), uint64(last)):
            mass += total[node] * weights[node]
            moment += total[node] * moments[node]
            total[node] = 0
        result[MASS, row] = mass
        result[VALUE, row] = moment / mass if mass > 0 else 0.0


@_vector
def aggregate(
    levels: Floats, runs: Ints, grades: Floats, imply: int, gather: int, totals: Floats
) -> None:
    """The aggregate at every node, into zeroed `totals` of shape (rows, nodes)."""
    for row in range(levels.shape[1]):
        _stack(levels, row, runs, grades, imply, gather, totals[row])


@kernel
def balance(totals: Floats, y: Floats, result: Floats) -> None:
    """fuzzylite's bisector: two sums grow inwards from the ends, the lighter one first."""
    for row in range(len(totals)):
        left, right = -1, len(y)
        left_mass = right_mass = 0.0
        while right - left > 1:
            if left_mass <= right_mass * (1 + ROUNDING):
                left += 1
                left_mass += totals[row, left]
            else:
                right -= 1
                right_mass += totals[row, right]
        mass = result[MASS, row] = left_mass + right_mass
        beyond = y[right] if right < len(y) else 1.0
        result[VALUE, row] = (left_mass * beyond + right_mass * y[left]) / mass


# The rows of the scratch space for one cell, with a column for each layer that is present in it.
_LEVEL, _LEFT, _RIGHT, _KINK, _START, _END = range(6)
# The columns of an outline.
_Y, _GRADE, _SMOOTH = range(3)


@njit(inline="always")
def _add_vertex(outline: Floats, size: int, y: float, value: float, smooth: bool) -> int:
    outline[size, _Y], outline[size, _GRADE], outline[size, _SMOOTH] = y, value, smooth
    return size + 1


@njit(inline="always")
def _straighten(cell: Floats, count: int, imply: int, start: float) -> float:
    """Fill in each layer's values from `start` to the next kink, and say where that is."""
    end = 1.0
    for k in range(count):
        if start < cell[_KINK, k] < end:
            end = cell[_KINK, k]
    for k in range(count):
        level, left, right, kink = cell[_LEVEL, k], cell[_LEFT, k], cell[_RIGHT, k], cell[_KINK, k]
        # Decided by position, not by grade: a tiny level's kink can round onto the set's foot.
        if imply == MIN and (kink <= start if left < right else kink >= end):
            cell[_START, k] = cell[_END, k] = level
        else:
            cell[_START, k] = _imply(imply, level, left * (1 - start) + right * start)
            cell[_END, k] = _imply(imply, level, left * (1 - end) + right * end)
    return end


@njit(inline="always")
def _trace_piece(
    cell: Floats, count: int, gather: int, y0: float, y1: float, outline: Floats, size: int
) -> int:
    """Add the aggregate of straight layers between y0 and y1."""
    start = end = 0.0
    if gather == MAX:
        for k in range(count):
            if cell[_START, k] > start or (cell[_START, k] == start and cell[_END, k] > end):
                start, end = cell[_START, k], cell[_END, k]
    else:
        unbounded = SUM if gather == BOUNDED_SUM else gather
        for k in range(count):
            start = _gather(unbounded, start, cell[_START, k])
            end = _gather(unbounded, end, cell[_END, k])
    cap = 1.0 if gather == BOUNDED_SUM else np.inf
    if size == 0 or abs(outline[size - 1, _GRADE] - min(start, cap)) > ROUNDING * start:
        size = _add_vertex(outline, size, y0, min(start, cap), False)
    if min(start, end) < cap < max(start, end):
        size = _add_vertex(outline, size, y0 + (y1 - y0) * (cap - start) / (end - start), 1, False)
    while gather == MAX:
        soonest, winner = 2.0, -1
        for k in range(count):
            if cell[_END, k] > end:
                lead = max(start - cell[_START, k], 0.0)
                overtakes = lead / (lead + (cell[_END, k] - end))
                if overtakes < soonest:
                    soonest, winner = overtakes, k
        if winner < 0:
            break
        # The flatter line gives the height of the crossing with the lesser rounding error.
        new_start, new_end = cell[_START, winner], cell[_END, winner]
        if abs(new_end - new_start) < abs(end - start):
            start, end = new_start, new_end
        height = start + (end - start) * soonest
        size = _add_vertex(outline, size, y0 + (y1 - y0) * soonest, height, False)
        start, end = new_start, new_end
    return _add_vertex(outline, size, y1, min(end, cap), False)


@kernel
def trace(
    levels: Floats,
    row: int,
    runs: Ints,
    grades: Floats,
    imply: int,
    gather: int,
    y: Floats,
    smooth: Bools,
    cell: Floats,
    fired: Ints,
    outline: Floats,
    ends: Ints,
) -> int:
    """Write the aggregate of each row from `row` on as a polyline, until `outline` is full.

    Row i's vertices stop at `ends[i]`. Gives the first row that did not fit.
    """
    size = 0
    while row < levels.shape[1]:
        first, last, active, begin = len(y), 0, 0, size
        for layer in range(len(runs)):
            if levels[layer, row] > 0:
                fired[active] = layer
                active += 1
                first, last = min(first, runs[layer, 0]), max(last, runs[layer, 1])
        for node in range(first, last - 1):
            count, width = 0, y[node + 1] - y[node]
            for k in range(active):
                layer = fired[k]
                if runs[layer, 0] <= node < runs[layer, 1] - 1:
                    level, source = levels[layer, row], runs[layer, 2] + node
                    left, right = grades[source], grades[source + 1]
                    knee = level if imply == MIN else 1 - level
                    # A vertical edge jumps: it takes none of the grades in between.
                    bends = width > 0 and left != right and imply in (MIN, BOUNDED_DIFFERENCE)
                    cell[_LEVEL, count], cell[_LEFT, count] = level, left
                    cell[_RIGHT, count] = right
                    cell[_KINK, count] = (knee - left) / (right - left) if bends else np.nan
                    count += 1
            start = 0.0
            while start < 1:
                if size + count + 4 > len(outline):
                    return row
                end = _straighten(cell, count, imply, start)
                y0, y1 = y[node] + start * width, y[node] + end * width
                if size == begin:
                    size = _add_vertex(outline, size, y0, 0.0, False)
                size = _trace_piece(cell, count, gather, y0, y1, outline, size)
                start = end
            outline[size - 1, _SMOOTH] = smooth[node + 1]
        ends[row] = size
        row += 1
    return row


@njit(inline="always")
def _area(outline: Floats, i: int) -> float:
    """Of the segment that ends at vertex i."""
    return (outline[i, _Y] - outline[i - 1, _Y]) * (outline[i, _GRADE] + outline[i - 1, _GRADE]) / 2


@kernel
def outline_centroid(outline: Floats, ends: Ints, first: int, last: int, result: Floats) -> None:
    begin = 0
    for row in range(first, last):
        mass = moment = 0.0
        for i in range(begin + 1, ends[row]):
            y0, y1 = outline[i - 1, _Y], outline[i, _Y]
            left, right = outline[i - 1, _GRADE], outline[i, _GRADE]
            mass += _area(outline, i)
            moment += (y1 - y0) * (left * (2 * y0 + y1) + right * (y0 + 2 * y1))
        result[MASS, row], result[VALUE, row] = mass, moment / (6 * mass)
        begin = ends[row]


@kernel
def outline_bisector(outline: Floats, ends: Ints, first: int, last: int, result: Floats) -> None:
    """Where equal halves have a gap between them, the middle of the gap."""
    begin = 0
    for row in range(first, last):
        mass = place = 0.0
        for i in range(begin + 1, ends[row]):
            mass += _area(outline, i)
        for side in range(2):
            wanted = mass / 2 * (1 + ROUNDING * (2 * side - 1))
            for i in range(begin + 1, ends[row]):
                area = _area(outline, i)
                if area > 0 and area >= wanted:
                    lean = outline[i - 1, _GRADE] / (outline[i - 1, _GRADE] + outline[i, _GRADE])
                    part = wanted / area
                    share = part / (lean + np.sqrt(max(lean * lean + (1 - 2 * lean) * part, 0.0)))
                    place += outline[i - 1, _Y] + share * (outline[i, _Y] - outline[i - 1, _Y])
                    break
                wanted -= area
        result[MASS, row], result[VALUE, row] = mass, place / 2
        begin = ends[row]


@njit(inline="always")
def _plateau(outline: Floats, start: int, stop: int, end: int, least: float) -> tuple[float, float]:
    """Where a run of highest vertices begins and ends. On a curve, that is between vertices."""
    left, right = outline[start, _Y], outline[stop - 1, _Y]
    high_left, high_right = outline[start, _GRADE], outline[stop - 1, _GRADE]
    round_left, round_right = outline[start, _SMOOTH], stop < end and outline[stop - 1, _SMOOTH]
    before = left - outline[start - 1, _Y] if round_left else 0.0
    after = outline[stop, _Y] - right if round_right else 0.0
    rise = (high_left - outline[start - 1, _GRADE]) / before if before > 0 else np.inf
    fall = (high_right - outline[stop, _GRADE]) / after if after > 0 else np.inf
    if stop == start + 1 and before > 0 and after > 0:
        peak = left + (rise * after - fall * before) / (2 * (rise + fall))  # of a parabola
        return peak, peak
    return left - (high_left - least) / rise, right + (high_right - least) / fall


@kernel
def outline_maxima(
    outline: Floats, ends: Ints, first: int, last: int, result: Floats, origin: float
) -> None:
    """The mean of the maxima, and those nearest to `origin` and farthest from it."""
    begin = 0
    for row in range(first, last):
        top = mass = moment = 0.0
        for i in range(begin, ends[row]):
            top = max(top, outline[i, _GRADE])
        i = begin
        while top > 0 and i < ends[row]:
            start = i
            while i < ends[row] and outline[i, _GRADE] >= top * (1 - TIE):
                i += 1
            if i > start:
                left, right = _plateau(outline, start, i, ends[row], top * (1 - TIE))
                near = min(max(origin, left), right)
                far = right if right - origin > origin - left + ROUNDING else left
                if mass == 0 or abs(near - origin) < abs(result[NEAREST, row] - origin) - ROUNDING:
                    result[NEAREST, row] = near
                if mass == 0 or abs(far - origin) > abs(result[FARTHEST, row] - origin) + ROUNDING:
                    result[FARTHEST, row] = far
                weight = 1 + (right - left) / POINT_WIDTH
                mass += weight
                moment += weight * (left + right) / 2
            i += 1
        result[MASS, row], result[VALUE, row], result[TOP, row] = mass, moment / mass, top
        begin = ends[row]
