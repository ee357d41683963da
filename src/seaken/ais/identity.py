"""MMSI blocks of stations that send ships' message types but are not ships (ITU-R M.585)."""

from dataclasses import replace

import polars as pl

from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS, Counts
from seaken.ais.schema import OTHERS, Batch, conform_to_schema

DISTRESS_BEACON, AID_TO_NAVIGATION = "distress_beacon", "aid_to_navigation"

BEACON_DEVICES = {970: "AIS-SART", 972: "man overboard device", 974: "EPIRB"}
"""Distress beacons, by the first three of the MMSI's nine digits."""

NON_SHIP_BLOCKS = (
    *((prefix * 10**6, prefix * 10**6 + 999_999, DISTRESS_BEACON) for prefix in BEACON_DEVICES),
    (990_000_000, 999_998_999, AID_TO_NAVIGATION),  # ships use 999999xxx as a placeholder
)
"""The first MMSI, last MMSI and `kind` of each block. Net buoys use the 99 block."""

ACTIVE_BEACON_STATUS = 14
"""The navigational status of an activated beacon. One under test sends 15."""


def get_non_ship_kind(mmsi: pl.Expr) -> pl.Expr:
    """Return `distress_beacon` or `aid_to_navigation` for an MMSI in those blocks, else null."""
    return pl.coalesce(
        pl.when(mmsi.is_between(first, last)).then(pl.lit(kind))
        for first, last, kind in NON_SHIP_BLOCKS
    )


def separate_non_ships(batch: Batch) -> Batch:
    """Return `batch` with the rows of beacons and buoys moved from `reports` to `others`.

    Columns of `reports` that `others` also has, such as `status`, are kept.
    """
    mmsi = batch.reports["mmsi"].to_numpy()
    if (mmsi < NON_SHIP_BLOCKS[0][0]).all():
        return batch
    import numpy as np

    is_moved = np.any([(mmsi >= first) & (mmsi <= last) for first, last, _ in NON_SHIP_BLOCKS], 0)
    moved = batch.reports[np.flatnonzero(is_moved)]
    moved = moved.with_columns(kind=get_non_ship_kind(pl.col("mmsi")))
    counts = Counts()
    counts.add(batch.counts)
    counts.reclassify(len(moved), SHIP_REPORTS, NOT_SHIPS)
    return replace(
        batch,
        reports=batch.reports.filter(~is_moved),
        others=pl.concat([batch.others, conform_to_schema(moved, OTHERS)]),
        counts=counts,
    )
