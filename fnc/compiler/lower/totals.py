"""Adds up the pieces of an aggregate on the chip, and divides moment by area."""

from collections.abc import Sequence

import numpy as np

from fnc.base.arrays import Floats, Ints
from fnc.compiler.ir.builder import Builder
from fnc.compiler.ir.expressions import Expr, Operand, clamp, distance, divide, maximum, minimum
from fnc.compiler.lower.fitting import Curve
from fnc.compiler.lower.grades import Grades
from fnc.compiler.lower.lookup import Lookup, best_fit
from fnc.compiler.lower.mean import Answer, Mean, signed_answer
from fnc.compiler.lower.outputs import OutputPlan
from fnc.compiler.lower.pieces import Piece
from fnc.compiler.lower.plan import NARROW_VALUE
from fnc.compiler.lower.quantity import FULL_SCALE, Format

_LEVER = 0.25  # of the span: how far a piece typically lies from the centroid
_LARGEST = 2**NARROW_VALUE - 1


class _Totals:
    def __init__(self, b: Builder, grades: Grades, out: OutputPlan, format: Format) -> None:
        self.b, self.grades, self.out, self.format = b, grades, out, format
        self.lever = _LEVER * out.output.span / format.scale

    def _levels(self, codes: Ints) -> Floats:
        return np.maximum(np.exp2(self.grades.to_logs(codes)), self.grades.faintest)


class PlainTotals(_Totals):
    """Tables of area and moment. The fastest form; it needs a rule that is always strong."""

    def start(self, pieces: list[Piece], labels: Sequence[str], what: str) -> None:
        trial = np.linspace(0, 1, 65)[1:]
        areas = np.array([piece.per_level(trial)[0] * trial for piece in pieces])
        unit = min(_LARGEST / np.abs(areas).max(), 2 * _LARGEST / np.maximum(areas[:, -1], 0).sum())
        curves = [self._curve(piece, 0.99 * unit) for piece in pieces]
        fit = best_fit(
            curves, self.grades.top, (-_LARGEST, _LARGEST), uses=5 * self.out.plan.speed_weight
        )
        note = f"{self.out.output.name}: area and moment of each {what}"
        self.lookup = Lookup(self.b, self.out.field, note, fit, labels)
        self.area, self.moment = self.b.let("area", 0), self.b.let("moment", 0)

    def add(self, piece: Operand, level: Expr, x: Expr) -> None:
        reading = self.lookup.at(x, piece)
        self.b.set(self.area, self.area + reading.column(0))
        self.b.set(self.moment, self.moment + reading.column(1))

    def answer(self) -> Answer:
        area = self.b.let("divisor", clamp(self.area, 0, 2**16 - 1))
        size = minimum(distance(self.moment, 0), 2**16 - 1) * FULL_SCALE + (area >> 1)
        return signed_answer(
            self.b, divide(size, area), self.moment, area, self.format, NARROW_VALUE
        )

    def _curve(self, piece: Piece, unit: float) -> Curve:
        def sample(codes: Ints) -> tuple[Floats, Floats]:
            level = self._levels(codes)
            area, moment = piece.per_level(level) * level * unit
            slack = self.out.accuracy * piece.whole(level) * level * unit
            # An error in the area brings one in the moment, so the moment gets room for that.
            allowed = [
                slack,
                slack * (np.abs(moment) / np.maximum(np.abs(area), 1e-9) + self.lever),
            ]
            values = np.column_stack([area, moment / FULL_SCALE])
            return values, np.column_stack(allowed) / [1, FULL_SCALE]

        return Curve(sample)


class RelativeTotals(_Totals):
    """Tables of area / level and of centre. It keeps its digits however weak the rules are."""

    def start(
        self, pieces: list[Piece], labels: Sequence[str], what: str, count: int, strongest: Expr
    ) -> None:
        b, grades, out = self.b, self.grades, self.out
        largest = 2**out.value_bits - 1
        codes = np.append(np.geomspace(1, grades.top, 99), [0, grades.top - 1])
        trial = self._levels(codes.astype(np.int64))
        unit = largest / max(piece.per_level(trial)[0].max() for piece in pieces)
        curves = [self._curve(piece, unit) for piece in pieces]
        fit = best_fit(
            curves, grades.top, (-largest, largest), uses=min(count, 5) * out.plan.speed_weight
        )
        note = f"{out.output.name}: area / level, and centre, of each {what}"
        self.lookup = Lookup(b, out.field, note, fit, labels)
        self.weigh = grades.weigher(strongest, out.weakest)
        self.mean = Mean(b, count, out.value_bits, out.value_bits, lean=out.plan.lean)

    def add(self, piece: Operand, level: Expr, x: Expr) -> None:
        reading = self.lookup.at(x, piece)
        area = self.b.let("area", maximum(reading.column(0), 0))
        centre = self.b.let("centre", reading.column(1))
        self.mean.add((self.weigh(level) * area + self.grades.unit) >> self.grades.bits, centre)

    def answer(self) -> Answer:
        return self.mean.answer(self.format)

    def _curve(self, piece: Piece, unit: float) -> Curve:
        # An empty piece has no centre; it takes the one that it has when it first appears.
        areas, moments = piece.per_level(np.geomspace(1e-6, 1, 400))
        appears = np.flatnonzero(areas > 1e-6 * areas.max())[:1]
        idle = float((moments[appears] / areas[appears]).sum())

        def sample(codes: Ints) -> tuple[Floats, Floats]:
            level = self._levels(codes)
            area, moment = piece.per_level(level)
            slack = self.out.accuracy * piece.whole(level) * np.ones_like(area)
            is_there = area > 1e-6 * slack
            area = np.where(is_there, area, 1e-6 * slack + 1e-300)
            centre = np.where(is_there, moment / area, idle)
            allowed = np.column_stack([slack * unit, slack / area * self.lever])
            return np.column_stack([area * unit, centre]), allowed

        return Curve(sample)
