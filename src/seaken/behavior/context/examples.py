"""Training examples for the second stage: pseudo-labelled stops, augmented and described again.

The labels come from whole stops with full context, and from official anchorages and statuses, which
the model never receives. Ambiguous stops get no label.
"""

import numpy as np
import polars as pl
from numpy.random import Generator

from seaken.behavior.context.features import (
    CONTEXT_FEATURES,
    MAX_INLAND_KM,
    MAX_SHORE_KM,
    MISSING,
    MOTION_FEATURES,
    compute_motion_features,
    fill_missing,
)
from seaken.behavior.context.model import find_network_stops
from seaken.behavior.context.neighbors import RADIUS_M
from seaken.behavior.default.augment import augment_segments
from seaken.behavior.default.model import GraphModel
from seaken.behavior.default.motion import Motion, is_first_in_period
from seaken.behavior.default.simulated import sample_log_uniform, sample_noise, sample_noise_2d
from seaken.behavior.model import ANCHORED, MOORED
from seaken.geo.geodesy import KM_PER_DEGREE, wrap_degrees

SEGMENT_MINUTES = 20, 1800
LARGE_FRACTION, RIVER_FRACTION = 0.45, 0.08
"""The fractions of examples from large ships, and of those from ships anchored in a river."""
UNMAPPED_QUAY_FRACTION, MAX_UNMAPPED_QUAY_KM = 0.06, 3.5
"""This fraction of motionless moored examples is moved offshore, as on reclaimed land."""
PLATFORM_FRACTION = 0.025
"""And this fraction further, as at an offshore terminal."""

_HOURS, _NETWORK, _OFFSHORE_KM, _RADIUS, _YAW, _SWING = map(
    pl.col,
    (
        "observed_h",
        "network_anchored",
        "offshore_km",
        "radius_m",
        "heading_deviation_deg",
        "swing_correlation",
    ),
)
_IS_LARGE, _IN_ANCHORAGE = pl.col("is_large") == 1, pl.col("in_anchorage")
IS_RIVER_ANCHORAGE = _IS_LARGE & _IN_ANCHORAGE & (_OFFSHORE_KM <= -MAX_INLAND_KM) & (_HOURS > 2)


def label_stops() -> pl.Expr:
    """Return `ANCHORED`, `MOORED` or null, from `describe_stops`, `in_anchorage` and `status`."""
    sheers = (pl.col("heading_spread_deg") > 0.2) & (_YAW >= 0.45)
    large = (
        pl.when(IS_RIVER_ANCHORAGE & sheers | (_OFFSHORE_KM > 0.3) & (_NETWORK > 0.7))
        .then(ANCHORED)
        .when((_OFFSHORE_KM < 1.6) & (_NETWORK < 0.1) & (~sheers | ~_IN_ANCHORAGE & (_SWING < 0.5)))
        .then(MOORED)
    )
    without_heading = pl.when(_YAW == MISSING).then(
        (_OFFSHORE_KM > 0.5) & (pl.col("step_2_h_m") > 2 * pl.col("step_m")) & (_RADIUS > 30)
    )
    swings = without_heading.otherwise(
        (_SWING > 0.85)
        & pl.when(_OFFSHORE_KM > 0.3)
        .then((_YAW > 5) & (_RADIUS > 15))
        .otherwise((pl.col("turn_2_h_deg") > 25) & (_RADIUS > 40))
    )
    working = (
        pl.when(swings & (_HOURS > 2) & (_NETWORK > 0.9))
        .then(ANCHORED)
        .when((_OFFSHORE_KM < 0.3) | (_NETWORK < 0.7) | (_HOURS < 1.5))
        .then(MOORED)
    )
    other = (
        pl.when((_NETWORK > 0.85) & (_HOURS > 2) & ((_OFFSHORE_KM > 0.05) | (_RADIUS > 12)))
        .then(ANCHORED)
        .when((_NETWORK < 0.15) | (_NETWORK < 0.5) & (_OFFSHORE_KM < 0))
        .then(MOORED)
    )
    return (
        pl.when(pl.col("is_alongside") & (_NETWORK > 0.15))
        .then(None)
        .when((pl.col("status") == 1) & (_OFFSHORE_KM > 0.3))
        .then(ANCHORED)
        .when((pl.col("status") == 5) & (_OFFSHORE_KM < 0.3))
        .then(MOORED)
        .when(_IS_LARGE)
        .then(large)
        .when(pl.col("is_working") == 1)
        .then(working)
        .otherwise(other)
    )


def sample_examples(
    rng: Generator, network: GraphModel, motion: Motion, stops: pl.DataFrame, count: int
) -> pl.DataFrame:
    """Return `FEATURES` and `label` for about `count` random segments of labelled `stops`.

    `stops` has the columns of `describe_stops`, `label`, `in_anchorage`, and the range `first_row`
    to `stop_row` of `motion`.
    """
    source = stops[rng.choice(len(stops), count, p=_compute_sampling_weights(stops))]
    segments = _degrade_segments(rng, _cut_segments(rng, motion, source), source)
    found = find_network_stops(network, segments, segments.track).stops
    features = compute_motion_features(found.nodes, found.windows)
    origin = segments.track[found.node_rows[found.windows[:, 0]]]
    examples = pl.from_numpy(features, MOTION_FEATURES, orient="row")
    context = _perturb_context(rng, source[origin].with_columns(examples["radius_m"]))
    return examples.select(fill_missing(*MOTION_FEATURES)).hstack(
        context.select(*CONTEXT_FEATURES, "label")
    )


def _compute_sampling_weights(stops: pl.DataFrame) -> np.ndarray:
    """Favor long stops and those that the network finds hard; balance the groups of vessels."""
    is_river = IS_RIVER_ANCHORAGE & (pl.col("label") == ANCHORED)
    weight = _HOURS.clip(0.1, 6).sqrt() * pl.when(_NETWORK > 0.15).then(5).otherwise(1)
    weight = pl.when(_IS_LARGE).then(_HOURS.clip(0.1, 6).sqrt()).otherwise(weight)
    fraction = (
        pl.when(is_river)
        .then(LARGE_FRACTION * RIVER_FRACTION)
        .when(_IS_LARGE)
        .then(LARGE_FRACTION * (1 - RIVER_FRACTION))
        .otherwise(1 - LARGE_FRACTION)
    )
    groups = stops.select(weight=weight.cast(pl.Float64), fraction=fraction)
    normalized = pl.col("fraction") * pl.col("weight") / pl.sum("weight").over("fraction")
    weights = groups.select(normalized).to_series().to_numpy()
    return weights / weights.sum()


def _cut_segments(rng: Generator, motion: Motion, source: pl.DataFrame) -> Motion:
    """Return a random part of each stop, downsampled, with its row in `source` as `track`."""
    ranges = []
    for first, stop in source.select("first_row", "stop_row").iter_rows():
        seconds = motion.seconds[first:stop]
        duration_s = 60 * sample_log_uniform(rng, *SEGMENT_MINUTES) * rng.choice([1, 4])
        start_s = rng.uniform(seconds[0], max(seconds[-1] - duration_s, seconds[0]))
        ranges.append(np.arange(*first + seconds.searchsorted([start_s, start_s + duration_s])))
    track = np.repeat(np.arange(len(source)), [len(rows) for rows in ranges])
    segments = motion.take_rows(np.concatenate(ranges))._replace(track=track)
    interval_s = rng.choice([60, 180, 360, 1800], len(source), p=[0.5, 0.3, 0.15, 0.05])
    return segments.take_rows(is_first_in_period(track, segments.seconds / interval_s[track], 1.0))


def _degrade_segments(rng: Generator, segments: Motion, source: pl.DataFrame) -> Motion:
    """Damp the swing of large ships offshore, as in ice or a steady current; add sensor faults."""
    track, count = segments.track, len(source)
    can_freeze = source.select(_IS_LARGE & (_OFFSHORE_KM > 1) & (pl.col("label") == ANCHORED))
    is_frozen = can_freeze.to_series().to_numpy() & (rng.random(count) < 0.5)
    scale, turn_scale = (
        np.where(is_frozen, sample_log_uniform(rng, low, 1, count), 1)[track]
        for low in (0.04, 0.01)
    )
    first = np.searchsorted(track, track)
    lat, lon, heading = (values[first] for values in (segments.lat, segments.lon, segments.heading))
    damped_heading = (heading + turn_scale * wrap_degrees(segments.heading - heading)).round() % 360
    segments = segments._replace(
        lat=lat + scale * (segments.lat - lat),
        lon=lon + scale * (segments.lon - lon),
        sog=np.where((rng.random(count) < 0.08)[track], np.nan, (segments.sog * scale).round(1)),
        heading=np.where((rng.random(count) < 0.12)[track], np.nan, damped_heading),
    )
    segments = _add_disturbances(rng, segments, source["label"].to_numpy() == MOORED)
    # augment_segments expects consecutive track IDs from 0
    is_augmented = track >= 0.7 * count
    tail = segments.take_rows(is_augmented)
    origins, tail_track = np.unique(tail.track, return_inverse=True)
    labels = source["label"].to_numpy()[tail.track]
    tail = augment_segments(rng, tail._replace(track=tail_track), labels).motion
    parts = segments.take_rows(~is_augmented), tail._replace(track=origins[tail.track])
    return Motion(*map(np.concatenate, zip(*parts, strict=True)))


def _add_disturbances(rng: Generator, segments: Motion, is_moored: np.ndarray) -> Motion:
    """Add GNSS jamming noise to any stop, and compass noise or a berth shift to moored ones."""
    track, row_count = segments.track, len(segments.track)

    def sample_sizes(fraction: float | np.ndarray, low: float, high: float) -> np.ndarray:
        sizes = sample_log_uniform(rng, low, high, len(is_moored))
        return (sizes * (rng.random(len(is_moored)) < fraction))[track]

    first, stop = np.searchsorted(track, track), np.searchsorted(track, track, "right")
    is_shifted = np.arange(row_count) > first + (stop - first) * rng.random(len(is_moored))[track]
    shift_m = sample_sizes(0.1 * is_moored, 10, 150) * is_shifted
    bearing = np.radians(np.nan_to_num(segments.heading[first]))
    jamming_m = sample_sizes(np.where(is_moored, 0.03, 0.2), 5, 40)
    offset_m = shift_m * np.exp(1j * bearing) + jamming_m * sample_noise_2d(rng, row_count, 3)
    turn = sample_sizes(0.08 * is_moored, 0.4, 3) * sample_noise(rng, row_count, 15)
    turn += (shift_m > 0) * rng.normal(0, 3, len(is_moored))[track]
    offset_deg = offset_m / (1000 * KM_PER_DEGREE)
    return segments._replace(
        lat=segments.lat + offset_deg.real,
        lon=segments.lon + offset_deg.imag / np.cos(np.radians(segments.lat)),
        heading=(segments.heading + turn).round() % 360,
    )


def _perturb_context(rng: Generator, source: pl.DataFrame) -> pl.DataFrame:
    """Randomize the distance to the shore, add or remove neighbors, and remove static data."""
    count, is_anchored = len(source), pl.col("label") == ANCHORED

    def sample_mask(fraction: float) -> pl.Expr:
        return pl.lit(pl.Series(rng.random(count) < fraction))

    offshore_km = (
        pl.when(~is_anchored & (_RADIUS < 8) & sample_mask(UNMAPPED_QUAY_FRACTION))
        .then(pl.Series(sample_log_uniform(rng, 0.4, MAX_UNMAPPED_QUAY_KM, count)))
        .when(~is_anchored & (_RADIUS < 3.5) & sample_mask(PLATFORM_FRACTION))
        .then(pl.Series(rng.uniform(MAX_UNMAPPED_QUAY_KM, 2 * MAX_SHORE_KM, count)))
        .when(
            ~is_anchored & sample_mask(0.15) | is_anchored & IS_RIVER_ANCHORAGE & sample_mask(0.4)
        )
        .then(pl.Series(rng.uniform(-MAX_INLAND_KM, 0.8, count)))
        .when(is_anchored & (_OFFSHORE_KM > 1) & sample_mask(0.6))
        .then(pl.Series(sample_log_uniform(rng, 0.9, MAX_SHORE_KM, count)))
        .when(is_anchored & sample_mask(0.04))
        .then(-MAX_INLAND_KM)
        .otherwise(_OFFSHORE_KM)
    )
    is_alone, has_no_static_data = sample_mask(0.4), sample_mask(0.25)
    is_visited = is_anchored & (_OFFSHORE_KM > 1) & sample_mask(0.12)
    source = source.with_columns(
        nearest_m=pl.when(is_visited)
        .then(pl.Series(rng.uniform(10, RADIUS_M, count)))
        .otherwise("nearest_m"),
        neighbor_count=pl.when(is_visited).then(1).otherwise("neighbor_count"),
    )
    return source.with_columns(
        *(
            pl.when(has_no_static_data).then(MISSING).otherwise(name).alias(name)
            for name in ("is_large", "is_working", "is_leisure")
        ),
        offshore_km=offshore_km.clip(upper_bound=MAX_SHORE_KM),
        nearest_m=pl.when(is_alone).then(RADIUS_M).otherwise("nearest_m"),
        neighbor_count=pl.when(is_alone).then(0).otherwise("neighbor_count"),
    )
