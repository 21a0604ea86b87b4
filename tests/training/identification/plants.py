"""Simulated plants, and a least-squares ARX model to measure identified ones against."""

from itertools import product

import numpy as np
from scipy.signal import cont2discrete, lfilter


def steps(rng, rows, hold):
    """Random levels from -1 to 1, each held for about `hold` samples."""
    holds = rng.integers(max(hold // 3, 1), 2 * hold, rows)
    count = np.searchsorted(np.cumsum(holds), rows) + 1
    return np.repeat(rng.uniform(-1, 1, count), holds[:count])[:rows]


def lag(u, *poles, delay=1):
    denominator = np.poly(poles).real
    return lfilter([0] * delay + [denominator.sum()], denominator, u)


def valve(u):
    return lag((50 ** ((u + 1) / 2) - 1) / 49, 0.9, 0.5, delay=5)


def tank(u):
    level = np.full(len(u), 0.4)
    for n in range(1, len(u)):
        level[n] = max(level[n - 1] + 0.04 * (1.1 + u[n - 1]) - 0.06 * level[n - 1] ** 0.5, 0)
    return level


def spring(u):
    y = np.zeros(len(u))
    for n in range(2, len(u)):
        y[n] = 1.6 * y[n - 1] - 0.8 * y[n - 2] - 0.1 * y[n - 1] ** 3 + 0.2 * u[n - 1]
    return y


# Each plant, with how long its input holds a level.
PLANTS = {
    "first order": (lambda u: lag(u, 0.9), 15),
    "resonant": (lambda u: lag(u, 0.9 + 0.3j, 0.9 - 0.3j, 0.5), 8),
    "inverse response": (lambda u: lag(lfilter([-3, 4], 1, u), 0.9, 0.7), 15),
    "dead time": (lambda u: lag(u, 0.9, 0.6, delay=23), 20),
    "slow": (lambda u: lag(u, 0.985, 0.9), 60),
    "integrating": (lambda u: 0.02 * np.cumsum(lag(u, 0.7)), 10),
    "Wiener": (lambda u: np.tanh(2 * lag(u, 0.85, 0.4)), 15),
    "Hammerstein": (lambda u: lag(u - u.clip(-0.3, 0.3), 0.8, 0.5, delay=2), 10),
    "valve": (valve, 25),
    "tank": (tank, 40),
    "spring": (spring, 5),
}


def log(plant, rng, rows, noise=0.02):
    """(rows, 2), with white sensor noise of that share of the output's deviation."""
    respond, hold = PLANTS[plant]
    u = steps(rng, rows + 100, hold)
    y = respond(u)
    return np.column_stack([u, y + noise * y.std() * rng.standard_normal(len(y))])[100:]


def closed_loop(rng, rows, noise=0.02):
    """A lag of gain 1 under PI control, with a moving reference and a drifting load."""
    reference, load = steps(rng, rows, 40), 0.2 * lag(rng.standard_normal(rows), 0.95)
    measured, u, y, integral = np.zeros(rows), np.zeros(rows), 0.0, 0.0
    for n in range(rows):
        measured[n] = y + noise * rng.standard_normal()
        integral += 0.15 * (reference[n] - measured[n])
        u[n] = 2 * (reference[n] - measured[n]) + integral
        y = 0.9 * y + 0.1 * (u[n] + load[n])
    return np.column_stack([u, measured])


def third_order(u, period, pole=2.0):
    """1 / ((s + pole)(s² + 1.5s + 1)) behind a zero-order hold."""
    numerator, denominator, _ = cont2discrete(([1], np.polymul([1, pole], [1, 1.5, 1])), period)
    return lfilter(numerator[0], denominator, u)


def rmse(predicted, measured, first=50):
    return float(np.sqrt(np.mean((predicted.ravel() - measured)[first:] ** 2)))


def arx_run(training, test, order, delay):
    """The free run on `test` of the least-squares ARX model of `training`."""
    from scipy.signal import lfiltic

    u, y = training.T
    n = np.arange(order + delay, len(y))
    columns = [y[n - k - 1] for k in range(order)] + [u[n - delay - k] for k in range(order)]
    fit = np.linalg.lstsq(np.column_stack([*columns, np.ones(len(n))]), y[n], rcond=None)[0]
    first, denominator = order + delay, np.append(1, -fit[:order])
    drive = lfilter(np.append(np.zeros(delay), fit[order:-1]), 1, test[:, 0]) + fit[-1]
    state = lfiltic([1], denominator, test[:first, 1][::-1])
    run = lfilter([1], denominator, drive[first:], zi=state)[0]
    return np.append(test[:first, 1], run).clip(-1e9, 1e9)


def arx_rmse(training, test):
    """On `test`, with the order and the delay that run best over the last third of `training`."""
    cut = 2 * len(training) // 3
    best = min(
        product((1, 2, 3, 4, 6), range(1, min(26, cut // 4))),
        key=lambda lags: rmse(arx_run(training[:cut], training, *lags), training[:, 1], cut),
    )
    return rmse(arx_run(training, test, *best), test[:, 1])


def plain_arx_run(training, test):
    """The same for any number of inputs, with two lags of every signal."""
    table = np.column_stack([training[1:-1], training[:-2], np.ones(len(training) - 2)])
    factors, run = np.linalg.lstsq(table, training[2:, -1], rcond=None)[0], test.copy()
    for n in range(2, len(run)):
        run[n, -1] = np.r_[run[n - 1], run[n - 2], 1] @ factors
    return run[:, -1]


def two_tanks(rng, rows):
    """Two tanks in series that can overflow, fed slowly by a pump whose flow wanders."""
    lines = np.arange(1, 60)
    turns = np.outer(np.arange(rows + 200), lines) / 1024 + rng.random(len(lines))
    wave = np.cos(2 * np.pi * turns) @ (1 / (1 + (lines / 11) ** 3))
    u = (2.8 + wave / wave.std()).clip(0.3, None)
    flow = u + 0.8 * lag(rng.standard_normal(len(u)), 0.99)
    upper, lower, y = 5.0, 5.0, np.zeros(len(u))
    for n in range(len(u)):
        y[n] = min(lower + 0.02 * rng.standard_normal(), 10)
        lower += 0.2 * (upper**0.5 - lower**0.5)
        upper = max(upper + 0.165 * flow[n] - 0.2 * upper**0.5, 0)
        lower, upper = min(lower + 0.6 * max(upper - 10, 0), 10.1), min(upper, 10)
    return np.column_stack([u, y])[200:]


def drifting(rng, rows):
    """A fast, slightly bent plant under a two-level input, with a slow disturbance."""
    u = np.sign(steps(rng, rows, 5))
    y = lag(u, 0.75, 0.55, delay=3)
    drift = 0.5 * lag(rng.standard_normal(rows), 0.97)
    return np.column_stack([u, y + 0.05 * y**2 + drift + 0.015 * rng.standard_normal(rows)])


def any_log(plant, rng, rows, noise):
    if plant == "closed loop":
        return closed_loop(rng, rows, noise / 2)
    return drifting(rng, rows) if plant == "drifting" else log(plant, rng, rows, noise)


def servo(u, pole=0.9, zone=0.1, friction=0.05):
    """The position of a motor behind a dead zone, with friction that sticks."""
    speed = np.zeros(len(u))
    for n in range(1, len(u)):
        push = pole * speed[n - 1] + (1 - pole) * (u[n - 1] - np.clip(u[n - 1], -zone, zone))
        speed[n] = push - np.clip(push, -(1 - pole) * friction, (1 - pole) * friction)
    return speed.cumsum()


def controlled(rng, rows, top, bottom, gains, noise, load=0.0, size=1.0, hold=60, drift=0.95):
    """Columns r, u and y of a plant in z, with a lag of 1, under a PID with a filtered rate."""
    kp, ki, kd = gains
    r, u, y = size * steps(rng, rows, hold), np.zeros(rows), np.zeros(rows)
    push = lag(rng.standard_normal(rows), drift)
    push, true, integral, rate = load * push / push.std(), np.zeros(rows), 0.0, 0.0
    for n in range(max(len(top), len(bottom)), rows):
        true[n] = sum(b * (u[n - 1 - k] + push[n - 1 - k]) for k, b in enumerate(top))
        true[n] -= sum(a * true[n - k] for k, a in enumerate(bottom[1:], 1))
        y[n] = true[n] + noise * rng.standard_normal()
        integral, rate = integral + ki * (r[n] - y[n]), (rate + y[n] - y[n - 1]) / 2
        u[n] = kp * (r[n] - y[n]) + integral - kd * rate
    return {"r": r, "u": u, "y": y}


def two_heaters(rng, rows, moves):
    """Two heaters that warm each other and radiate, each with a sensor that lags. 3 s a row."""
    u = np.zeros((rows, 2))
    for column in u.T:
        for start in np.sort(rng.choice(np.arange(3, rows - 15), moves, replace=False)):
            column[start:] = rng.uniform(0, 100)
    heat, sensed, y = np.zeros(2), np.zeros(2), np.zeros((rows, 2))
    air = lag(rng.standard_normal((2, rows)), 0.95).T
    for n in range(rows):
        y[n] = 21 + sensed + 0.08 * rng.standard_normal(2)
        loss = (0.004 + 2.5e-5 * heat) * (1 + 0.4 * air[n]) * heat + 0.0012 * (heat - heat[::-1])
        heat = heat + 3 * (np.array([0.0036, 0.0022]) * u[n] - loss)
        sensed = sensed + 0.15 * (heat - sensed)
    return np.hstack([u, y])
