"""Placing rules on clusters of the data. Points are (rows, coordinates), scaled to [-1, 1]."""

import math

import numpy as np

from fnc.base.arrays import Floats

_MOST_POINTS = 2000  # subtractive clustering compares every pair
_SQUASH, _ACCEPT, _REJECT = 1.25, 0.5, 0.15  # Chiu's values


def _sample(points: Floats, random: np.random.Generator) -> Floats:
    return points if len(points) <= _MOST_POINTS else random.choice(points, _MOST_POINTS, False)


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)
    return np.maximum(squares - 2 * first @ second.T, 0)


def subtractive(points: Floats, radius: float, most: int, seed: int) -> tuple[Floats, Floats]:
    """Chiu's centres, at most `most`, and their widths. `radius` is a share of each range."""
    points = _sample(points, np.random.default_rng(seed))
    distances = _squared_distances(points, points) / (2 * radius) ** 2
    potential = np.exp(-4 * distances).sum(axis=1)
    first_peak = potential.max()
    chosen: list[int] = []
    while len(chosen) < most and (share := potential.max() / first_peak) > _REJECT:
        best = int(potential.argmax())
        if share > _ACCEPT or share + math.sqrt(distances[best, chosen].min()) >= 1:
            chosen.append(best)
            potential -= potential[best] * np.exp(-4 / _SQUASH**2 * distances[best])
        potential[best] = 0
    return points[chosen], np.full_like(points[chosen], 2 * radius / math.sqrt(8))


def fuzzy_c_means(points: Floats, count: int, seed: int) -> tuple[Floats, Floats]:
    """Bezdek's centres for the exponent 2, and each cluster's spread along each coordinate."""
    random = np.random.default_rng(seed)
    points = _sample(points, random)
    centres = _spread_out(points, count, random)
    # In many dimensions the centres drift together, so the iterations are few.
    for _ in range(30 if points.shape[1] <= 3 else 5):
        closeness = 1 / (_squared_distances(centres, points) + 1e-4)
        weights = (closeness / closeness.sum(axis=0)) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        centres = weights @ points
    return centres, np.sqrt(np.maximum(weights @ points**2 - centres**2, 0))


def _spread_out(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """Starting centres, each drawn by its squared distance from those before it."""
    chosen = []
    nearest = np.full(len(points), 1e9)
    for _ in range(count):
        chosen.append(random.choice(len(points), p=nearest / nearest.sum()))
        nearest = np.minimum(nearest, ((points - points[chosen[-1]]) ** 2).sum(axis=1) + 1e-12)
    return points[chosen]
