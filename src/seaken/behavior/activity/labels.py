"""The `activity` of each report, and runs of one activity."""

import numpy as np
import polars as pl

from seaken.ais.codes import SHIP_TYPES
from seaken.ais.schema import TIME
from seaken.behavior.activity.drifting import find_drifting_runs
from seaken.behavior.activity.fishing import predict_fishing
from seaken.behavior.activity.loitering import find_loitering_runs
from seaken.behavior.activity.samples import (
    DURATION_S,
    HAS_WORKING_STATUS,
    sample_reports,
    summarize_runs,
)
from seaken.learning.forest import Forest

ACTIVITIES = ("transit", "fishing", "drifting", "loitering")
TRANSIT, FISHING, DRIFTING, LOITERING = range(len(ACTIVITIES))
MIN_FISHING_PROBABILITY = 0.5
_IS_CERTAIN_DRIFT = (
    (DURATION_S >= 3 * 3600)
    & (pl.col("drift_angle_deg") >= 50)
    & ~pl.col("ship_type").is_in(SHIP_TYPES["fishing"]).fill_null(False)
)
"""The fishing trees do not see the heading, so a long beam-on drift takes precedence."""

ACTIVITY_RUNS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "hull": pl.Int32(),
        "track": pl.Int64(),
        "activity": pl.String(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "extent_km": pl.Float64(),
        "speed_kn": pl.Float64(),
        "drift_angle_deg": pl.Float64(),
        "has_working_status": pl.Boolean(),
    }
)
"""`lat` and `lon` are the middle sample's. `speed_kn` and `drift_angle_deg`, the angle between
heading and course, are medians."""


def add_activity(
    classified: pl.DataFrame,
    vessels: pl.DataFrame | None = None,
    revise_behavior: bool = False,
    forest: Forest | None = None,
) -> pl.DataFrame:
    """Add `activity` and `fishing_probability`, which are null and 0 unless under way.

    Args:
        classified: Reports with `behavior` and `confidence`, sorted by `track` and `time`.
        vessels: Static data, with one row per MMSI.
        revise_behavior: Whether fishing makes a slow report `underway`, as when hauling gear.
        forest: The fishing trees; by default, the shipped ones.
    """
    samples = sample_reports(classified, vessels)
    activity = np.full(len(samples), TRANSIT, np.uint8)
    underway = samples.filter("is_underway")
    drifts = find_drifting_runs(underway)
    _fill_runs(activity, find_loitering_runs(underway), LOITERING)
    _fill_runs(activity, drifts, DRIFTING)
    probability = predict_fishing(samples, forest).astype(float).round(3)
    _fill_runs(probability, drifts.filter(_IS_CERTAIN_DRIFT), 0)
    activity[probability >= MIN_FISHING_PROBABILITY] = FISHING
    report_counts = np.diff(samples["row"].to_numpy(), append=len(classified))
    activity, probability = activity.repeat(report_counts), probability.repeat(report_counts)
    is_underway = (classified["behavior"] == "underway").to_numpy()
    if revise_behavior and len(rows := np.flatnonzero((activity == FISHING) & ~is_underway)):
        classified = classified.with_columns(
            classified["behavior"].clone().scatter(rows, "underway"),
            classified["confidence"].clone().scatter(rows, probability[rows]),
        )
        is_underway = is_underway | (activity == FISHING)
    activity[~is_underway] = len(ACTIVITIES)
    return classified.with_columns(
        activity=pl.Series([*ACTIVITIES, None]).gather(activity),
        fishing_probability=probability * is_underway,
    )


def _fill_runs(values: np.ndarray, runs: pl.DataFrame, value: float) -> None:
    for first, last in runs.select("first_sample", "last_sample").iter_rows():
        values[first : last + 1] = value


def find_activity_runs(classified: pl.DataFrame) -> pl.DataFrame:
    """Return the runs of fishing, drifting and loitering, with the schema `ACTIVITY_RUNS`.

    A run continues through other labels and reporting gaps of up to `samples.MAX_RUN_GAP_S`.
    """
    is_selected = pl.col("activity") != ACTIVITIES[TRANSIT]
    selected = classified.filter(is_selected)
    samples = sample_reports(selected)
    runs = summarize_runs(
        samples.with_columns(selected["activity"].gather(samples["row"])),
        is_selected,
        "activity",
        activity=pl.first("activity"),
        has_working_status=HAS_WORKING_STATUS.mean() > 0.5,
    )
    runs = runs.with_columns(duration_h=DURATION_S / 3600)
    return runs.select(ACTIVITY_RUNS.names()).cast(ACTIVITY_RUNS)
