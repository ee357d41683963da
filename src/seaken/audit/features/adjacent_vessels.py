"""The vessel that was alongside another when a reporting gap started."""

import numpy as np
import polars as pl

from seaken.audit.features.track_samples import get_slot_index
from seaken.geo.geodesy import to_ecef_km

MAX_SEPARATION_M = 300.0
"""Two large hulls alongside can have their antennas this far apart. Anchored ones keep clear."""
SLOT_OFFSETS = (-1, 0, 1)


def add_adjacent_vessels(gaps: pl.DataFrame, presence: pl.DataFrame) -> pl.DataFrame:
    """Add `other_mmsi` and `separation_m` of the nearest stationary vessel to stationary gaps.

    Both are null for a gap near land, or with no vessel within `MAX_SEPARATION_M`.
    """
    gaps = gaps.with_row_index("gap")
    stationary = gaps.filter(~pl.col("moving"), ~pl.col("at_berth"))
    queries = pl.concat(
        stationary.select("gap", "mmsi", "lat", "lon", slot=get_slot_index("start") + offset)
        for offset in SLOT_OFFSETS
    )
    pairs = queries.join(presence.filter(~pl.col("moving")), on="slot", suffix="_other").filter(
        pl.col("mmsi") != pl.col("mmsi_other"), (pl.col("lat") - pl.col("lat_other")).abs() < 0.01
    )
    own, other = (
        to_ecef_km(pairs[f"lat{suffix}"].to_numpy(), pairs[f"lon{suffix}"].to_numpy())
        for suffix in ("", "_other")
    )
    nearest = (
        pairs.with_columns(separation_m=1000 * np.linalg.norm(own - other, axis=-1))
        .group_by("gap", other_mmsi="mmsi_other")
        .agg(pl.median("separation_m"))
        .filter(pl.col("separation_m") <= MAX_SEPARATION_M)
        .sort("separation_m", "other_mmsi")
        .unique("gap", keep="first")
    )
    return gaps.join(nearest, on="gap", how="left", maintain_order="left").drop("gap")
