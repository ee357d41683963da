"""Sampling and augmentation of track segments for training.

The features are invariant to rotation, reflection and translation, so those are not applied.
Reporting intervals and missing sensors are sampled independently of the label.
"""

import numpy as np
from numpy.random import Generator

from seaken.behavior.default.motion import (
    LabelledMotion,
    Motion,
    build_timeline,
    find_run_bounds,
    is_first_in_period,
)
from seaken.behavior.default.simulated import (
    UNLABELLED,
    sample_log_uniform,
    sample_noise,
    sample_noise_2d,
)
from seaken.behavior.model import ANCHORED, MOORED, UNDERWAY
from seaken.geo.geodesy import KM_PER_DEGREE, wrap_degrees

SEGMENT_MINUTES = 12, 1200
CLASS_FRACTIONS = {UNDERWAY: 0.3, ANCHORED: 0.25, MOORED: 0.45}
"""Sampling fractions, which are also the model's class prior when the motion is uninformative."""
MAX_DAMPED_S = 3 * 3600
INTERVALS_S = {60: 0.3, 180: 0.35, 360: 0.2, 600: 0.06, 1200: 0.05, 3000: 0.04}
"""Minimum reporting intervals, each with the fraction of segments downsampled to it."""


class SegmentSampler:
    """Samples segments of labelled tracks.

    Within a class, reports of long runs and of vessels with many reports are down-weighted, so that
    a vessel moored for weeks does not dominate. Underway reports below 2 kn are up-weighted.
    """

    def __init__(self, motion: Motion, labels: np.ndarray, mmsis: np.ndarray) -> None:
        self.motion, self.labels = motion, labels
        self.timeline = build_timeline(motion.track, motion.seconds, 60 * SEGMENT_MINUTES[1])
        weights = np.zeros(len(labels))
        slow = (labels == UNDERWAY) & (motion.sog < 2)
        labelled = np.flatnonzero(labels != UNLABELLED)
        run = np.cumsum(is_first_in_period(motion.track[labelled], labels[labelled] * 1.0, 1.0))
        weights[labelled] = (1 + 3 * slow[labelled]) * np.bincount(run)[run].clip(10) ** -0.4
        for label in np.unique(labels[labelled]):
            rows = np.flatnonzero(labels == label)
            _, vessel, reports = np.unique(mmsis[rows], return_inverse=True, return_counts=True)
            weights[rows] *= reports[vessel] ** -0.3
            weights[rows] *= CLASS_FRACTIONS[label] / weights[rows].sum()
        self.cumulative_weights = np.cumsum(weights)

    def sample_segments(self, rng: Generator, count: int) -> LabelledMotion:
        """Return `count` segments of random duration, each with its own track ID."""
        centre = self.cumulative_weights.searchsorted(
            rng.random(count) * self.cumulative_weights[-1], "right"
        )
        length = 60 * sample_log_uniform(rng, *SEGMENT_MINUTES, count)
        start = self.timeline[centre] - rng.random(count) * length
        first, stop = self.timeline.searchsorted(start), self.timeline.searchsorted(start + length)
        counts = stop - first
        rows = np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)
        segment = np.repeat(np.arange(count), counts)
        segments = self.motion.take_rows(rows)._replace(track=segment)
        return LabelledMotion(segments, self.labels[rows])


def augment_segments(rng: Generator, segments: Motion, labels: np.ndarray) -> LabelledMotion:
    """Randomize the scale, reporting interval and errors of `segments`, with track IDs from 0."""
    segments, labels = _resample_time(rng, segments, labels)
    segments = _damp_motion(rng, _rescale_positions(rng, segments), labels)
    segments = _add_position_errors(rng, _add_multipath(rng, segments, labels))
    return LabelledMotion(_add_sensor_faults(rng, segments), labels)


def compute_loss_weights(segments: Motion, labels: np.ndarray) -> np.ndarray:
    """Return per-report weights that sum to 1; a segment's total grows as its length ** 0.3."""
    labelled = labels != UNLABELLED
    counts = np.bincount(segments.track, labelled)[segments.track]
    weights = labelled / np.maximum(counts, 3) ** 0.7
    return weights / max(weights.sum(), 1e-9)


def _sample_mask(rng: Generator, segments: Motion, fraction: float) -> np.ndarray:
    """Return a per-report mask that selects each segment with probability `fraction`."""
    return (rng.random(segments.track[-1] + 1) < fraction)[segments.track]


def _sample_values(rng: Generator, segments: Motion, low: float, high: float) -> np.ndarray:
    """Sample one log-uniform value per segment and broadcast it to the reports."""
    return sample_log_uniform(rng, low, high, segments.track[-1] + 1)[segments.track]


def _get_first_rows(segments: Motion) -> np.ndarray:
    """Return the first row of each report's segment."""
    bounds = find_run_bounds(segments.track)
    return np.repeat(bounds[:-1], np.diff(bounds))


def _has_no_marked_report(marked: np.ndarray, segments: Motion) -> np.ndarray:
    """Return a per-report mask of the segments in which `marked` is all false."""
    return np.bincount(segments.track, marked)[segments.track] == 0


def _resample_time(rng: Generator, segments: Motion, labels: np.ndarray) -> LabelledMotion:
    """Scale time (which also shifts the node boundaries), downsample, and drop random reports."""
    time_scale = _sample_values(rng, segments, 0.75, 1.33)
    seconds = segments.seconds / time_scale
    intervals = rng.choice(list(INTERVALS_S), segments.track[-1] + 1, p=list(INTERVALS_S.values()))
    kept = is_first_in_period(segments.track, seconds / intervals[segments.track], 1.0)
    lost = _sample_mask(rng, segments, 0.2) & (rng.random(len(kept)) < 0.4)
    lost[0] = False
    kept = np.flatnonzero(kept & ~lost)
    scaled = segments._replace(seconds=seconds, sog=segments.sog * time_scale)
    return LabelledMotion(scaled.take_rows(kept), labels[kept])


def _rescale_positions(rng: Generator, segments: Motion) -> Motion:
    """Scale distances and translate to the equator, where a degree is equal in both axes."""
    origin, scale = _get_first_rows(segments), _sample_values(rng, segments, 0.8, 1.3)
    east = wrap_degrees(segments.lon - segments.lon[origin]) * np.cos(np.radians(segments.lat))
    north = segments.lat - segments.lat[origin]
    return segments._replace(
        lat=north * scale, lon=east * scale, sog=(segments.sog * scale).round(1)
    )


def _damp_motion(rng: Generator, segments: Motion, labels: np.ndarray) -> Motion:
    """Damp the motion of short stationary segments: pseudo-labels are biased to strong motion."""
    origin = _get_first_rows(segments)
    exceeds_duration = segments.seconds - segments.seconds[origin] > MAX_DAMPED_S
    damped = _has_no_marked_report(
        exceeds_duration | (labels == UNDERWAY), segments
    ) & _sample_mask(rng, segments, 0.3)
    factor = np.where(damped, _sample_values(rng, segments, 0.35, 0.9), 1)
    turns = np.nan_to_num(wrap_degrees(np.diff(segments.heading, prepend=0)))
    turned = np.cumsum(turns) - np.cumsum(turns)[origin]
    heading = (segments.heading - (1 - factor) * turned).round() % 360
    sog = (segments.sog * factor).round(1)
    return segments._replace(
        lat=segments.lat * factor, lon=segments.lon * factor, sog=sog, heading=heading
    )


def _add_multipath(rng: Generator, segments: Motion, labels: np.ndarray) -> Motion:
    """Add GNSS multipath error, typical of harbors, to segments with no anchored report."""
    count = len(segments.track)
    in_harbour = _has_no_marked_report(labels == ANCHORED, segments)
    size_m = in_harbour * _sample_mask(rng, segments, 0.08) * _sample_values(rng, segments, 3, 13)
    slow = sample_noise_2d(rng, count, sample_log_uniform(rng, 2, 50))
    fast = sample_noise_2d(rng, count, 0.7) * np.exp(0.5 * sample_noise(rng, count, 8))
    slow_fraction = _sample_values(rng, segments, 0.1, 1)
    sog = np.hypot(segments.sog, size_m * np.abs(fast) * _sample_values(rng, segments, 0.002, 0.04))
    slow.imag *= _sample_values(rng, segments, 0.35, 1)
    error = size_m * (slow_fraction * slow + (1 - slow_fraction) * fast)
    return _shift_positions(segments, error)._replace(sog=sog.round(1))


def _shift_positions(segments: Motion, metres: np.ndarray) -> Motion:
    degrees = metres / (KM_PER_DEGREE * 1000)
    return segments._replace(lat=segments.lat + degrees.real, lon=segments.lon + degrees.imag)


def _add_position_errors(rng: Generator, segments: Motion) -> Motion:
    """Add position noise, outliers, and rounding to as few as four decimals."""
    count = len(segments.track)
    noise = sample_noise_2d(rng, count, sample_log_uniform(rng, 0.3, 6))
    error = noise * _sample_mask(rng, segments, 0.2) * _sample_values(rng, segments, 0.4, 3)
    outliers = np.flatnonzero(_sample_mask(rng, segments, 0.15) & (rng.random(count) < 0.02))
    bearings = np.exp(2j * np.pi * rng.random(len(outliers)))
    error[outliers] += sample_log_uniform(rng, 15, 1500, len(outliers)) * bearings
    step = np.where(
        _sample_mask(rng, segments, 0.08), _sample_values(rng, segments, 1e-5, 1.2e-4), 1e-9
    )
    _, _, lat, lon, _, _ = _shift_positions(segments, error)
    return segments._replace(lat=(lat / step).round() * step, lon=(lon / step).round() * step)


def _add_sensor_faults(rng: Generator, segments: Motion) -> Motion:
    """Add missing, stuck and outlier values to `sog` and `heading`."""
    count = len(segments.track)
    sog, heading = segments.sog.copy(), segments.heading.copy()
    for values, maximum, stuck_fraction in ((sog, 15, 0.015), (heading, 360, 0.003)):
        outliers = _sample_mask(rng, segments, 0.1) & (rng.random(count) < 0.02)
        values[outliers] = rng.uniform(0, maximum, outliers.sum())
        values[_sample_mask(rng, segments, stuck_fraction)] = 0
        values[_sample_mask(rng, segments, 0.03) & (rng.random(count) < 0.5)] = np.nan
    heading[_sample_mask(rng, segments, 0.3)] = np.nan
    sog[_sample_mask(rng, segments, 0.08)] = np.nan
    return segments._replace(sog=sog, heading=heading)
