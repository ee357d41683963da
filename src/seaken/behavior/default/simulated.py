"""Simulated labelled voyages, for cases that labelled data lacks.

These are drifting, small craft at anchor, short stops, arrivals and departures. The time step is
one minute. Positions are complex numbers, north + i east in metres, so that their argument is a
bearing. Each leg starts at 0.
"""

from collections.abc import Callable
from typing import NamedTuple, overload

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from seaken.behavior.default.motion import LabelledMotion, Motion
from seaken.behavior.model import ANCHORED, MOORED, UNDERWAY
from seaken.geo.geodesy import KM_PER_DEGREE, KM_PER_NAUTICAL_MILE, Numbers

UNLABELLED = -1
KNOT_M_PER_MIN = KM_PER_NAUTICAL_MILE * 1000 / 60
TIDE_MINUTES = 745


class Leg(NamedTuple):
    position: np.ndarray
    heading: np.ndarray
    """Radians."""
    label: np.ndarray


@overload
def sample_log_uniform(rng: Generator, low: float, high: float) -> float: ...
@overload
def sample_log_uniform(rng: Generator, low: float, high: float, size: int) -> np.ndarray: ...
def sample_log_uniform(rng: Generator, low: float, high: float, size: int | None = None) -> Numbers:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sample_noise(rng: Generator, steps: int, tau: float) -> np.ndarray:
    """Sample a unit-variance Ornstein-Uhlenbeck process with correlation time `tau` steps."""
    decay, innovations = np.exp(-1 / tau), rng.standard_normal(steps)
    innovations[1:] *= np.sqrt(1 - decay**2)
    return lfilter([1], [1, -decay], innovations)


def sample_noise_2d(rng: Generator, steps: int, tau: float) -> np.ndarray:
    return sample_noise(rng, steps, tau) + 1j * sample_noise(rng, steps, tau)


def simulate_steaming(rng: Generator) -> Leg:
    """Simulate a passage that starts and ends at rest, cruising at 0.8 to 25 kn."""
    minutes = int(sample_log_uniform(rng, 5, 200))
    from_stop = np.minimum(np.arange(1, minutes + 1), np.arange(minutes, 0, -1))
    ramp = np.minimum(from_stop / min(sample_log_uniform(rng, 1, 25), minutes / 2), 1) ** 1.5
    knots = sample_log_uniform(rng, 0.8, 25) * ramp * np.exp(0.15 * sample_noise(rng, minutes, 20))
    turning = sample_log_uniform(rng, 0.003, 0.25) * sample_noise(rng, minutes, 5)
    course = rng.uniform(0, 2 * np.pi) + np.cumsum(turning)
    leeway = 0.3 * sample_noise(rng, minutes, 30) / np.maximum(knots, 0.5)
    label = np.where(knots > 0.5, UNDERWAY, UNLABELLED)
    return Leg(np.cumsum(knots * KNOT_M_PER_MIN * np.exp(1j * course)), course + leeway, label)


def simulate_drifting(rng: Generator) -> Leg:
    """Simulate drift with wind and tide, beam-on to the wind or slowly rotating."""
    minutes = int(sample_log_uniform(rng, 60, 900))
    drift_kn = sample_log_uniform(rng, 0.25, 1.8) * _simulate_wind_and_tide(
        rng, minutes, rng.uniform(0, 1.2)
    )
    ramp = 1 - np.exp(-np.arange(minutes) / sample_log_uniform(rng, 1, 20))
    gusts = sample_log_uniform(rng, 0.05, 0.4) * sample_noise_2d(rng, minutes, 15)
    velocity = drift_kn * ramp * (1 + gusts)
    wind_angle = rng.choice([-1, 1]) * rng.normal(np.pi / 2, 0.5)
    idle_turn = sample_log_uniform(rng, 0.03, 0.8) * _smooth_series(sample_noise(rng, minutes, 120))
    heading = np.angle(drift_kn.mean()) + wind_angle + idle_turn
    return Leg(np.cumsum(velocity * KNOT_M_PER_MIN), heading, np.full(minutes, UNDERWAY))


def simulate_idling(rng: Generator) -> Leg:
    """Simulate a vessel waiting under engine, neither anchored nor moored."""
    minutes = int(sample_log_uniform(rng, 5, 90))
    velocity = sample_log_uniform(rng, 0.4, 1.2) * sample_noise_2d(rng, minutes, rng.uniform(3, 20))
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(0.15 * sample_noise(rng, minutes, 4))
    return Leg(np.cumsum(velocity * KNOT_M_PER_MIN), heading, np.full(minutes, UNDERWAY))


def simulate_anchored(rng: Generator) -> Leg:
    """Simulate a vessel downstream of its anchor, sheering on the cable."""
    minutes = int(sample_log_uniform(rng, 90, 1800))
    radius = sample_log_uniform(rng, 22, 380)
    force = _simulate_wind_and_tide(rng, minutes, sample_log_uniform(rng, 0.02, 4))
    lag = np.exp(-1 / (2 + radius / 20))
    downstream = np.unwrap(np.angle(force))
    downstream = downstream[0] + lfilter([1 - lag], [1, -lag], downstream - downstream[0])
    period = np.sqrt(radius) * rng.uniform(0.5, 1.5)
    phase = np.cumsum(2 * np.pi / period * (1 + 0.3 * sample_noise(rng, minutes, 10)))
    yaw = (
        sample_log_uniform(rng, 0.3, 4)
        / np.sqrt(radius)
        * np.exp(0.8 * sample_noise(rng, minutes, 200))
    )
    sheer = np.minimum(yaw, 0.7) * (
        np.sin(phase) + 0.7 * _smooth_series(sample_noise(rng, minutes, 15))
    )
    stretch = 1 + rng.uniform(0.02, 0.12) * _smooth_series(sample_noise(rng, minutes, 60))
    position = radius * stretch * np.exp(1j * (downstream + rng.uniform(0.3, 0.9) * sheer))
    return Leg(position - position[0], downstream + np.pi + sheer, np.full(minutes, ANCHORED))


def simulate_moored(rng: Generator) -> Leg:
    """Simulate a moored vessel with small surge, compass drift and occasional berth shifts."""
    minutes = int(sample_log_uniform(rng, 6, 1500))
    quay_bearing = rng.uniform(0, 2 * np.pi)
    surge_steps, compass_steps = sample_log_uniform(rng, 1, 200, 2)
    berth_shifts = (rng.random(minutes) < rng.choice([0, 0, 0.005])) * rng.normal(0, 1, minutes)
    surge = sample_log_uniform(rng, 0.1, 2) * sample_noise(rng, minutes, surge_steps)
    compass = sample_log_uniform(rng, 0.001, 0.025) * sample_noise(rng, minutes, compass_steps)
    position = (surge + 15 * _smooth_series(berth_shifts.cumsum())) * np.exp(1j * quay_bearing)
    return Leg(position, quay_bearing + compass, np.full(minutes, MOORED))


_STOP_SIMULATORS: list[Callable[[Generator], Leg]] = [
    simulate_anchored,
    simulate_moored,
    simulate_drifting,
    simulate_idling,
]
_STOP_PROBABILITIES = [0.3, 0.35, 0.2, 0.15]


def simulate_voyages(rng: Generator, voyages: int) -> LabelledMotion:
    """Simulate `voyages` tracks, each with three stops between passages."""
    tracks = []
    for track in range(voyages):
        legs = [simulate_steaming(rng)]
        for stop in rng.choice(len(_STOP_SIMULATORS), 3, p=_STOP_PROBABILITIES):
            legs += [_STOP_SIMULATORS[stop](rng), simulate_steaming(rng)]
        motion, labels = _simulate_reports(rng, _join_legs(legs), track)
        tracks.append((*motion, labels))
    *columns, labels = map(np.concatenate, zip(*tracks, strict=True))
    return LabelledMotion(Motion(*columns), labels)


def _join_legs(legs: list[Leg]) -> Leg:
    """Concatenate `legs`. Unlabelled minutes between two underway runs become underway."""
    origins = np.cumsum([0, *(leg.position[-1] for leg in legs[:-1])])
    shifted = [(leg.position + origin, *leg[1:]) for leg, origin in zip(legs, origins, strict=True)]
    position, heading, label = map(np.concatenate, zip(*shifted, strict=True))
    known = np.flatnonzero(label != UNLABELLED)
    never_stopped = np.interp(np.arange(len(label)), known, label[known] == UNDERWAY) == 1
    return Leg(position, heading, np.where(never_stopped, UNDERWAY, label))


def _simulate_reports(rng: Generator, voyage: Leg, track: int) -> LabelledMotion:
    """Convert `voyage` to reports with GNSS position and speed errors."""
    minutes = len(voyage.position)
    error_m = sample_log_uniform(rng, 0.3, 4) * np.exp(0.3 * sample_noise(rng, minutes, 60))
    measured = voyage.position + error_m * sample_noise_2d(
        rng, minutes, sample_log_uniform(rng, 0.5, 20)
    )
    speed_error = sample_log_uniform(rng, 0.01, 0.15) * sample_noise_2d(rng, minutes, 1)
    sog = np.abs(np.gradient(voyage.position) / KNOT_M_PER_MIN + speed_error).round(1)
    sog[sog < rng.choice([0, 0.3, 0.5], p=[0.8, 0.1, 0.1])] = 0
    degrees = measured / (KM_PER_DEGREE * 1000)
    heading = np.degrees(voyage.heading).round() % 360
    seconds = 60.0 * np.arange(minutes) + 30
    motion = Motion(np.full(minutes, track), seconds, degrees.real, degrees.imag, sog, heading)
    return LabelledMotion(motion, voyage.label)


def _simulate_wind_and_tide(rng: Generator, minutes: int, tide: float) -> np.ndarray:
    """Return a veering unit wind plus an elliptical tidal stream of amplitude `tide`."""
    veer = sample_log_uniform(rng, 0.05, 1) * _smooth_series(sample_noise(rng, minutes, 600))
    phase = 2 * np.pi * (np.arange(minutes) / TIDE_MINUTES + rng.random())
    stream = tide * (np.cos(phase) + 1j * rng.uniform(-0.5, 0.5) * np.sin(phase))
    wind_bearing, stream_bearing = rng.uniform(0, 2 * np.pi, 2)
    return np.exp(1j * (wind_bearing + veer)) + stream * np.exp(1j * stream_bearing)


def _smooth_series(values: np.ndarray) -> np.ndarray:
    """Remove minute-scale variation, which a vessel's inertia prevents."""
    return values[0] + lfilter([0.2], [1, -0.8], values - values[0])
