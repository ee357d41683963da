"""`interference`: simultaneous displacements of many vessels, reported as one event."""

import numpy as np
import polars as pl

from seaken.audit.checks.jumps import MIN_SWAPS
from seaken.audit.findings import DURATION_S, format_duration, format_km, to_findings
from seaken.geo.geodesy import to_ecef_km

MIN_VESSELS = 5
NEAR_KM, SIMULTANEOUS_S = 150.0, 150
SAME_TARGET_KM, SAME_TARGET_S = 3.0, 1800
"""Displacements to one position are linked over a longer time, even if their reports alternate."""
MIN_HISTORY_S = 900
"""Alternation that starts this soon after a vessel's first report has no known onset."""


def split_interference(displacements: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the interference findings, and the displacements that belong to none."""
    events = displacements.with_columns(event=_cluster_displacements(displacements))
    is_interference = pl.col("mmsi").n_unique().over("event") >= MIN_VESSELS
    summary = (
        events.filter(is_interference)
        .sort("lat")
        .group_by("event")
        .agg(
            pl.col("lat", "lon").get(pl.len() // 2),
            pl.min("start"),
            pl.max("end"),
            pl.median("km"),
            vessel_count=pl.n_unique("mmsi"),
            within_s=(pl.max("onset") - pl.min("onset")).dt.total_seconds(),
            mmsis=pl.col("mmsi")
            .filter(pl.col("mmsi") > 0)
            .unique()
            .sort()
            .head(MIN_VESSELS)
            .cast(pl.String)
            .str.join(", "),
        )
        .with_columns(mmsi=None)
    )
    reason = pl.format(
        "positions of {} vessels jumped within {} of each other, by a median of {}, for {}{}",
        "vessel_count",
        format_duration(pl.col("within_s").clip(lower_bound=1)),
        format_km(pl.col("km")),
        format_duration(DURATION_S),
        pl.when(mmsis="").then(pl.lit("")).otherwise("; among them " + pl.col("mmsis")),
    )
    findings = to_findings("interference", summary, pl.col("vessel_count"), reason)
    return findings, events.filter(~is_interference).drop("event")


def _cluster_displacements(displacements: pl.DataFrame) -> np.ndarray:
    """Label the connected components of displacements that are close in position and time."""
    count = displacements.height
    if count < MIN_VESSELS:
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    lat, lon, to_lat, to_lon = displacements.select("lat", "lon", "to_lat", "to_lon").to_numpy().T
    origin, target = to_ecef_km(lat, lon) / NEAR_KM, to_ecef_km(to_lat, to_lon)
    seconds = displacements["onset"].dt.epoch("s").to_numpy()
    spaces = (
        np.column_stack([origin, seconds / SIMULTANEOUS_S]),
        np.column_stack([origin, target / SAME_TARGET_KM, seconds / SAME_TARGET_S]),
    )
    by_time, by_target = (KDTree(space).query_pairs(1, output_type="ndarray") for space in spaces)
    single = displacements["swap_count"].to_numpy() < MIN_SWAPS
    has_onset = single | (displacements["history_s"].to_numpy() >= MIN_HISTORY_S)
    pairs = np.concatenate(
        [by_time[single[by_time].all(1)], by_target[has_onset[by_target].all(1)]]
    )
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return connected_components(links, directed=False)[1]
