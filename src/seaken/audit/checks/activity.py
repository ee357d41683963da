"""`drifting` and `loitering`: the classifier's activities that are unusual for the vessel."""

import polars as pl

from seaken.audit.findings import DURATION_S, format_duration, format_int, format_km, to_findings
from seaken.behavior.activity import drifting, loitering
from seaken.behavior.activity.labels import find_activity_runs
from seaken.events.particulars import has_ship_type

MIN_EVIDENCE = 0.8
"""Shorter runs are fragments, left where the episodes overrule single reports."""
_SPEED_KN, _EXTENT_KM = pl.col("speed_kn").round(1), pl.col("extent_km")


def find_unusual_activity(classified: pl.DataFrame, vessels: pl.DataFrame) -> list[pl.DataFrame]:
    """Return the `drifting` findings and the `loitering` findings."""
    runs = find_activity_runs(classified)
    working = vessels.filter(pl.col("ship_type").is_in(loitering.WORKING_TYPES))
    idle = runs.filter(~pl.col("has_working_status")).join(working, on="mmsi", how="anti")
    fishing = vessels.filter(has_ship_type("fishing"))
    return [
        _build_drifting_findings(runs.filter(activity="drifting").join(fishing, "mmsi", "anti")),
        _build_loitering_findings(idle.filter(activity="loitering")),
    ]


def _build_drifting_findings(runs: pl.DataFrame) -> pl.DataFrame:
    """Without a heading, slow steaming cannot be excluded, so the evidence is a quarter."""
    angle = pl.col("drift_angle_deg")
    evidence = pl.min_horizontal(
        DURATION_S / drifting.MIN_DURATION_S, _EXTENT_KM / drifting.MAX_SWING_KM
    )
    heading = pl.format("heading {} degrees off its course", format_int(angle))
    reason = pl.format(
        "drifted {} in {} at {} kn, {}",
        format_km(_EXTENT_KM),
        format_duration(DURATION_S),
        _SPEED_KN,
        heading.fill_null("below steering speed; it reported no heading"),
    )
    weight = pl.when(angle.is_null()).then(0.25).otherwise(1)
    return to_findings("drifting", runs.filter(evidence >= MIN_EVIDENCE), evidence * weight, reason)


def _build_loitering_findings(runs: pl.DataFrame) -> pl.DataFrame:
    evidence = DURATION_S / loitering.MIN_DURATION_S
    reason = pl.format(
        "loitered for {} at {} kn in open water, in an area {} across",
        format_duration(DURATION_S),
        _SPEED_KN,
        format_km(_EXTENT_KM),
    )
    return to_findings("loitering", runs.filter(evidence >= MIN_EVIDENCE), evidence, reason)
