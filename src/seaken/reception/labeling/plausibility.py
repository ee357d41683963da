"""Plausibility filters for the positions from which a vessel was received."""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.coastline import distance_to_shore_km, is_land
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km
from seaken.geo.grid import CELL_DEG, CELLS_AROUND_EARTH, Grid
from seaken.geo.station import Station
from seaken.propagation.link_budget import compute_radio_horizon_km
from seaken.tracks.clean import clean_tracks

CORROBORATED_WITHIN = timedelta(minutes=15)
LONG_RANGE_MESSAGE = 27
FAR_INLAND_KM = 10.0
INLAND_RANGE_HORIZONS = 2.0
"""Within this many radio horizons, a position far inland may be a river vessel's."""

IS_DIRECT = (
    ~pl.col("repeated")
    & ~pl.col("own_ship")
    & pl.col("message_type").ne_missing(LONG_RANGE_MESSAGE)
)
"""Transmitted over VHF by the vessel itself, on the standard AIS channels."""

_HALF_TURN = CELLS_AROUND_EARTH // 2
CELL = {
    "row": (pl.col("lat") / CELL_DEG + 0.5).floor().cast(pl.Int32),
    "column": ((pl.col("lon") / CELL_DEG + 0.5).floor().cast(pl.Int32) + _HALF_TURN)
    % CELLS_AROUND_EARTH
    - _HALF_TURN,
}
"""A position's cell, as multiples of 0.25 degrees."""


def is_inside(grid: Grid, row: pl.Expr, column: pl.Expr) -> pl.Expr:
    eastward = (column - grid.first_column) % CELLS_AROUND_EARTH
    return (row - grid.first_row).is_between(0, grid.rows - 1) & (eastward < grid.columns)


def is_class_b(reports: pl.DataFrame) -> pl.Expr:
    """A report of unknown class counts as Class A, unless its vessel is known to be Class B."""
    is_b = (pl.col("transceiver") == "B") | pl.col("message_type").is_in([18, 19])
    is_a = (pl.col("transceiver") == "A") | pl.col("message_type").is_in([1, 2, 3])
    class_b_mmsis = reports.filter(is_b)["mmsi"].unique().implode()
    return is_b.fill_null(False) | (pl.col("mmsi").is_in(class_b_mmsis) & ~is_a.fill_null(False))


def is_far_inland(
    lat: NDArray[np.float64], lon: NDArray[np.float64], candidates: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Return which of the `candidates` are on land, over `FAR_INLAND_KM` from any shore."""
    inland = candidates.copy()
    if inland.any():
        inland[inland] = is_land(lat[inland], lon[inland])
    if inland.any():
        inland[inland] = distance_to_shore_km(lat[inland], lon[inland]) > FAR_INLAND_KM
    return inland


def add_polar_position(rows: pl.DataFrame, station: Station) -> pl.DataFrame:
    """Add the `range_km` and `bearing_deg` from `station` to each row's `lat` and `lon`."""
    endpoints = station.lat, station.lon, rows["lat"].to_numpy(), rows["lon"].to_numpy()
    return rows.with_columns(
        range_km=pl.Series(compute_distance_km(*endpoints)),
        bearing_deg=pl.Series(compute_bearing_deg(*endpoints)),
    )


def flag_inland_reports(reports: pl.DataFrame, station: Station) -> pl.DataFrame:
    """Add `inland`: far from any shore, and with a `range_km` too great for a river vessel."""
    lat, lon, range_km = (reports[name].to_numpy() for name in ("lat", "lon", "range_km"))
    is_distant = range_km > INLAND_RANGE_HORIZONS * compute_radio_horizon_km(station)
    return reports.with_columns(inland=pl.Series(is_far_inland(lat, lon, is_distant)))


def filter_plausible_reports(reports: pl.DataFrame) -> pl.DataFrame:
    """Drop impossible jumps, keeping every station's duplicate of the remaining reports.

    Adds the columns of `CELL`, and `isolated`: no other transmission corroborates the position,
    or it is not on the vessel's main track.
    """
    tracks = clean_tracks(reports)
    step = pl.col("time").diff()
    follows = (step <= CORROBORATED_WITHIN) & (pl.col("track").diff() == 0)
    follows = follows.fill_null(False)
    isolated = ~(follows | follows.shift(-1, fill_value=False)) | (pl.col("hull") > 0)
    kept = tracks.reports.select(*reports.columns, **CELL, isolated=isolated)
    duplicates = tracks.excluded.filter(reason="copy").select(*reports.columns, **CELL)
    if duplicates.is_empty():
        return kept
    vessel_cells = kept.group_by("mmsi", *CELL).agg(pl.col("isolated").all())
    return pl.concat([kept, duplicates.join(vessel_cells, on=["mmsi", *CELL])])
