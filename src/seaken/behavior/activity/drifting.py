"""Drifting: motion without propulsion or steering."""

import polars as pl

from seaken.behavior.activity.samples import (
    DRIFT_ANGLE_DEG,
    DURATION_S,
    HAS_WORKING_STATUS,
    summarize_runs,
)
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE
from seaken.geo.shore_distance import compute_offshore_distance_km

MIN_SPEED_KN, MAX_SPEED_KN, MAX_SPEED_WITHOUT_HEADING_KN = 0.2, 3.5, 1.6
MIN_STEERAGE_SPEED_KN = 3.0
"""A cargo ship or tanker does not steam more slowly than this for hours."""
MIN_DURATION_S = 3000
MAX_SWING_KM = 1.2
"""An upper bound on the displacement of a vessel at anchor."""
MIN_DRIFT_ANGLE_DEG = 35.0
"""A steered vessel's heading is within this angle of its course, even in a cross current."""
MIN_TOW_DRIFT_ANGLE_DEG_PER_KN = 25.0
"""For `TOWING_TYPES` the threshold grows with speed, since a tow pulls the vessel sideways."""
TOWING_TYPES = (31, 32, 52)
STEERED_KN = 6.0
"""Above this speed, a large drift angle indicates a faulty heading sensor."""
OFFSHORE_KM = 0.8
MIN_STRAIGHTNESS = 0.6
TIDE_S = 4 * 3600
"""A tidal drift keeps its direction for about this long, unlike a working vessel."""


def find_drifting_runs(samples: pl.DataFrame) -> pl.DataFrame:
    """Find slow, straight motion in open water with the heading far from the course.

    Without a heading, the speed limit is lower and the duration and distance thresholds double.
    """
    speed, ship_type = pl.col("speed_kn"), pl.col("ship_type")
    tow_angle = MIN_TOW_DRIFT_ANGLE_DEG_PER_KN * speed * ship_type.is_in(TOWING_TYPES)
    max_speed_without_heading = (
        pl.when(ship_type.is_between(70, 89))
        .then(MIN_STEERAGE_SPEED_KN)
        .otherwise(MAX_SPEED_WITHOUT_HEADING_KN)
    )
    is_unsteered = (pl.max_horizontal(tow_angle, MIN_DRIFT_ANGLE_DEG) <= DRIFT_ANGLE_DEG).fill_null(
        speed <= max_speed_without_heading
    )
    is_slow = (pl.col("net_speed_kn") >= MIN_SPEED_KN) & speed.is_between(
        MIN_SPEED_KN, MAX_SPEED_KN
    )
    runs = summarize_runs(
        _clear_faulty_headings(samples.filter("is_underway")).with_columns(
            leg=(speed > MAX_SPEED_KN).fill_null(False).cum_sum()
        ),
        is_slow & is_unsteered & ~HAS_WORKING_STATUS,
        "leg",
        straightness=(pl.col("net_speed_kn") / speed).median(),
    )
    margin = pl.when(pl.col("drift_angle_deg").is_null()).then(2).otherwise(1)
    min_km = MIN_STRAIGHTNESS * speed * KM_PER_NAUTICAL_MILE * DURATION_S.clip(0, TIDE_S) / 3600
    runs = runs.filter(
        margin * MIN_DURATION_S <= DURATION_S,
        pl.col("extent_km") >= pl.max_horizontal(margin * MAX_SWING_KM, min_km),
        pl.col("sample_count") >= 4,
        pl.col("matching_fraction") >= 0.6,
        pl.col("straightness") >= MIN_STRAIGHTNESS,
    )
    offshore_km = compute_offshore_distance_km(runs["lat"], runs["lon"], 2 * OFFSHORE_KM)
    return runs.filter(offshore_km >= OFFSHORE_KM)


def _clear_faulty_headings(samples: pl.DataFrame) -> pl.DataFrame:
    """Set `heading` to null in tracks where it is far from the course above `STEERED_KN`."""
    is_misaligned = pl.when(pl.col("speed_kn") > STEERED_KN).then(
        DRIFT_ANGLE_DEG >= MIN_DRIFT_ANGLE_DEG
    )
    is_faulty = (pl.col("is_misaligned").mean() > 0.5) & (pl.col("is_misaligned").sum() >= 3)
    return samples.with_columns(is_misaligned=is_misaligned).with_columns(
        heading=pl.when(is_faulty.over("track")).then(None).otherwise("heading")
    )
