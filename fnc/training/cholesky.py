"""Cholesky's factorisation. A large one is cut into fixed tiles, which threads share."""

from functools import partial

from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from fnc.base.arrays import Floats
from fnc.base.threads import in_order

_WORTH_TILING = 1500  # rows
_HEIGHT, _WIDTH = 256, 512  # of a tile


def lower_root(matrix: Floats) -> Floats | None:
    """The lower factor, or None if there is none. It reads and overwrites the upper triangle."""
    if len(matrix) < _WORTH_TILING:
        root, failed = dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
        return None if failed else root
    for first in range(0, len(matrix), _HEIGHT):
        rows = slice(first, first + _HEIGHT)
        corner, failed = dpotrf(_left_over(matrix, rows, rows).T, lower=1)
        if failed:
            return None
        matrix[rows, rows] = corner.T
        starts = range(rows.stop, len(matrix), _WIDTH)
        list(in_order(partial(_finish, matrix, rows, corner), starts))
    return matrix.T


def _left_over(matrix: Floats, rows: slice, columns: slice) -> Floats:
    """A tile, less what the finished rows above it account for."""
    above = matrix[: rows.start]
    return matrix[rows, columns] - above[:, rows].T @ above[:, columns]


def _finish(matrix: Floats, rows: slice, corner: Floats, first: int) -> None:
    columns = slice(first, first + _WIDTH)
    tile = _left_over(matrix, rows, columns).T
    matrix[rows, columns] = dtrsm(1.0, corner, tile, side=1, lower=1, trans_a=1, overwrite_b=1).T
