"""The track segments that show each finding on a map."""

import polars as pl

from seaken.audit.findings import DURATION_S

CONTEXT_S = 3600
MAX_POINTS = 200
POINT_COLUMNS = "mmsi", "time", pl.col("lat", "lon").cast(pl.Float64)


def extract_tracks(
    findings: pl.DataFrame,
    presence: pl.LazyFrame,
    outliers: pl.DataFrame,
    displacements: pl.DataFrame,
) -> pl.DataFrame:
    """Return `row` (in `findings`), `line` (one per associated track), `time`, `lat` and `lon`.

    `outliers` has the positions that are in no track: beacons, and the endpoints of impossible
    steps. A `jump` shows the primary track and its own steps, which its `reason` describes.
    """
    context = pl.duration(seconds=(DURATION_S / 2).clip(CONTEXT_S, 3 * CONTEXT_S))
    spans = findings.select("kind", "mmsi", "start", "end").with_row_index("row")
    spans = spans.with_columns(since=pl.col("start") - context, until=pl.col("end") + context)
    limits = spans.group_by("mmsi").agg(pl.min("since"), pl.max("until"))
    samples = presence.join(limits.lazy(), "mmsi").filter(
        pl.col("time").is_between("since", "until")
    )
    time, is_jump = pl.col("time"), pl.col("kind") == "jump"
    tracked = (
        spans.join(samples.select(*POINT_COLUMNS, "hull").collect(engine="streaming"), on="mmsi")
        .filter(time.is_between("since", "until"))
        .with_columns(line=pl.col("hull") * ~is_jump)
    )
    untracked = (
        spans.filter(is_jump | (pl.col("kind") == "distress_beacon"))
        .join(outliers, on="mmsi")
        .filter(time.is_between("start", "end"))
        .with_columns(line=0)
    )
    displaced = (
        spans.filter(kind="interference")
        .select("row", since="start", until="end")
        .join_where(
            displacements.with_row_index("line"), pl.col("onset").is_between("since", "until")
        )
    )
    is_sampled = (pl.int_range(pl.len()) % (1 + pl.len() // MAX_POINTS) == 0).over("row", "line")
    columns = "row", "line", "time", "lat", "lon"
    lines = [
        *(rows.select(columns).sort("time").filter(is_sampled) for rows in (tracked, untracked)),
        displaced.select("row", "line", time="start", lat="lat", lon="lon"),
        displaced.select("row", "line", time="onset", lat="to_lat", lon="to_lon"),
    ]
    tracks = pl.concat(lines, how="vertical_relaxed").sort("row", "line", "time")
    return tracks.unique(["row", "line", "time"], maintain_order=True)
