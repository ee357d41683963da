"""Loitering: slow motion in open water with little net displacement, not at anchor."""

import polars as pl

from seaken.behavior.activity.drifting import MAX_SWING_KM, MIN_SPEED_KN
from seaken.behavior.activity.samples import DURATION_S, summarize_runs
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE
from seaken.geo.shore_distance import compute_offshore_distance_km

MAX_SPEED_KN, MAX_NET_SPEED_KN = 4.5, 2.0
MAX_ANCHORED_KN = 1.0
"""An upper bound on the sustained speed of a vessel at anchor."""
MIN_DURATION_S = 6600
OPEN_WATER_KM = 5.0
WORKING_TYPES = (30, 31, 32, 33, 34, 36, 37, 50, 51, 52, 53, 54, 55)
"""Fishing, towing, dredging, diving, leisure, pilot, rescue, tug, tender and patrol craft, for
which loitering is routine."""


def find_slow_runs(samples: pl.DataFrame) -> pl.DataFrame:
    """Find slow motion with little net displacement, of any duration and at any position."""
    speed, net_speed = pl.col("speed_kn"), pl.col("net_speed_kn")
    is_moving = (net_speed >= MIN_SPEED_KN) | (speed >= MAX_ANCHORED_KN)
    is_slow = speed.is_between(MIN_SPEED_KN, MAX_SPEED_KN) & (net_speed <= 2 * MAX_NET_SPEED_KN)
    made_good_kn = pl.col("net_km") / KM_PER_NAUTICAL_MILE / DURATION_S * 3600
    return summarize_runs(samples, pl.col("is_underway") & is_moving & is_slow).filter(
        (pl.col("extent_km") >= MAX_SWING_KM) | (speed >= 1.2 * MAX_ANCHORED_KN),
        pl.col("extent_km") >= MAX_SWING_KM / 4,
        made_good_kn <= pl.min_horizontal(MAX_NET_SPEED_KN, 0.6 * speed),
        pl.col("matching_fraction") >= 0.6,
        pl.col("sample_count") >= 4,
    )


def find_loitering_runs(samples: pl.DataFrame) -> pl.DataFrame:
    """Find the slow runs of at least `MIN_DURATION_S` that are `OPEN_WATER_KM` from land."""
    runs = find_slow_runs(samples).filter(DURATION_S >= MIN_DURATION_S)
    offshore_km = compute_offshore_distance_km(runs["lat"], runs["lon"], 2 * OPEN_WATER_KM)
    return runs.filter(offshore_km >= OPEN_WATER_KM)
