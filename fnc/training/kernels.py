"""The inner loops of training. Data rows run along the last axis, so that the loops vectorise.

The kernels are few and plain because a user's first run has to compile them.
"""

import numpy as np
from numpy.typing import NDArray

from fnc.base.arrays import Floats, Ints
from fnc.base.jit import kernel


@kernel
def multiply_rows(rows: Floats, picks: Ints, out: Floats) -> None:
    """out[k] is the product of the rows that picks[k] lists."""
    count = picks.shape[1]
    for k in range(picks.shape[0]):
        target = out[k]
        if count >= 2:
            first, second = rows[picks[k, 0]], rows[picks[k, 1]]
            for n in range(target.size):
                target[n] = first[n] * second[n]
        else:
            for n in range(target.size):
                target[n] = 1.0
        for j in range(2 if count >= 2 else 0, count):
            factor = rows[picks[k, j]]
            for n in range(target.size):
                target[n] *= factor[n]


@kernel
def normalise(grades: Floats, starts: Ints, out: Floats) -> None:
    """Scale each group of rows, from starts[g] up to starts[g + 1], to sum to one."""
    for group in range(starts.size - 1):
        first, end = starts[group], starts[group + 1]
        scale = out[end - 1]  # the group's last row holds the divisor until its own turn
        for n in range(scale.size):
            scale[n] = 0.0
        for term in range(first, end):
            grade = grades[term]
            for n in range(scale.size):
                scale[n] += grade[n]
        for n in range(scale.size):
            scale[n] = 1.0 / scale[n]
        for term in range(first, end):
            grade, share = grades[term], out[term]
            for n in range(scale.size):
                share[n] = grade[n] * scale[n]


@kernel
def blend(weights: Floats, values: Floats, members: Ints, output: Floats, pull: Floats) -> None:
    """The weighted mean of rule values, and its derivative by the log of each term's grade.

    `output` and `pull` start at zero; `values` is overwritten.
    """
    for rule in range(weights.shape[0]):
        weight, value = weights[rule], values[rule]
        for n in range(output.size):
            output[n] += weight[n] * value[n]
    for rule in range(weights.shape[0]):
        weight, value = weights[rule], values[rule]
        for n in range(output.size):
            value[n] = weight[n] * (value[n] - output[n])
        for j in range(members.shape[1]):
            total = pull[members[rule, j]]
            for n in range(output.size):
                total[n] += value[n]


@kernel
def assemble(
    moments: Floats, places: NDArray[np.uint32], ridges: Floats, shared: Floats, out: Floats
) -> None:
    """The normal matrix's upper triangle: moments, plus `ridges`, less `shared` in a column."""
    width = shared.size
    for i in range(out.shape[0]):
        row, place = out[i, i:], places[i, i:]
        for j in range(row.size):
            row[j] = moments[place[j]]
        for j in range(0, row.size, width):
            row[j] -= shared[i % width]
        row[0] += ridges[i]
