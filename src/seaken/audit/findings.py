"""The findings table, its score, and the number formats of its `reason` column."""

from collections.abc import Iterable

import polars as pl

from seaken.ais.schema import TIME

FINDINGS = pl.Schema(
    {
        "kind": pl.String(),
        "mmsi": pl.Int64(),
        "name": pl.String(),
        "start": TIME,
        "end": TIME,
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "score": pl.Float64(),
        "reason": pl.String(),
    }
)

MAX_SCORES = {
    "distress_beacon": 1.0,
    "dragged_anchor": 1.0,
    "interference": 1.0,
    "out_of_range": 1.0,
    "shared_mmsi": 1.0,
    "zone": 0.9,
    "station_outage": 0.9,
    "silence": 0.9,
    "jump": 0.85,
    "drifting": 0.85,
    "wrong_status": 0.7,
    "loitering": 0.6,
}
"""The score that each kind approaches as its evidence grows."""


def to_findings(
    kind: str, episodes: pl.DataFrame, evidence: pl.Expr, reason: pl.Expr
) -> pl.DataFrame:
    """Convert episodes with `mmsi`, `start`, `end`, `lat` and `lon` to `FINDINGS`.

    `evidence` is 1 at the check's threshold, which gives half of the kind's maximum score.
    """
    return episodes.with_columns(
        kind=pl.lit(kind),
        name=None,
        score=(MAX_SCORES[kind] * evidence / (1 + evidence)).round(3),
        reason=reason,
    ).select(pl.col(name).cast(dtype) for name, dtype in FINDINGS.items())


def rank_findings(findings: Iterable[pl.DataFrame], vessels: pl.DataFrame) -> pl.DataFrame:
    """Concatenate the tables, add the vessel names and sort by descending score."""
    return (
        pl.concat([FINDINGS.to_frame(), *findings])
        .drop("name")
        .join(vessels.select("mmsi", "name"), on="mmsi", how="left")
        .with_columns(pl.col("lat", "lon").round(5))
        .sort("score", "start", "mmsi", "kind", descending=[True, False, False, False])
        .select(FINDINGS.names())
    )


def drop_overlaps(
    episodes: pl.DataFrame, others: pl.DataFrame, tolerance_s: int = 0
) -> pl.DataFrame:
    """Drop the episodes within `tolerance_s` of any of `others` with the same MMSI."""
    tolerance = pl.duration(seconds=tolerance_s)
    indexed = episodes.with_row_index("row")
    overlapping = indexed.join(others.select("mmsi", "start", "end"), on="mmsi").filter(
        pl.col("start") <= pl.col("end_right") + tolerance,
        pl.col("end") >= pl.col("start_right") - tolerance,
    )
    return indexed.join(overlapping, on="row", how="anti", maintain_order="left").drop("row")


DURATION_S = (pl.col("end") - pl.col("start")).dt.total_seconds()


def format_duration(seconds: pl.Expr) -> pl.Expr:
    """`40 s`, `25 min`, `3.5 h` or `2.1 days`."""
    return (
        pl.when(seconds < 90)
        .then(pl.format("{} s", format_int(seconds)))
        .when(seconds < 5400)
        .then(pl.format("{} min", format_int(seconds / 60)))
        .when(seconds < 48 * 3600)
        .then(pl.format("{} h", (seconds / 3600).round(1)))
        .otherwise(pl.format("{} days", (seconds / 86400).round(1)))
    )


def format_km(km: pl.Expr) -> pl.Expr:
    tenths = km.cast(pl.Float64).round(1).cast(pl.String)
    return pl.when(km < 10).then(tenths).otherwise(format_int(km)) + " km"


def format_int(number: pl.Expr) -> pl.Expr:
    return number.round().cast(pl.Int64).cast(pl.String)
