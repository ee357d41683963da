"""Voyages: the passages between a vessel's consecutive port calls."""

import numpy as np
import polars as pl

from seaken.ais.schema import TIME, conform_to_schema
from seaken.events.lines import build_lines, find_report_rows
from seaken.events.particulars import PARTICULARS
from seaken.events.port_calls import VESSEL
from seaken.events.steps import compute_hours
from seaken.geo.geodesy import compute_distance_km
from seaken.tracks.segmentation import MAX_GAP_S

VOYAGES = pl.Schema(
    {
        "mmsi": pl.Int64(),
        **PARTICULARS,
        "from_port": pl.String(),
        "from_unlocode": pl.String(),
        "to_port": pl.String(),
        "to_unlocode": pl.String(),
        "departure": TIME,
        "arrival": TIME,
        "duration_h": pl.Float64(),
        "distance_km": pl.Float64(),
        "departure_observed": pl.Boolean(),
        "arrival_observed": pl.Boolean(),
        "gap_h": pl.Float64(),
        "draught_m": pl.Float64(),
        "destination": pl.String(),
        "geometry": pl.Binary(),
    }
)


def find_voyages(calls: pl.DataFrame, classified: pl.DataFrame) -> pl.DataFrame:
    """Join each call to the same vessel's next.

    Args:
        calls: The result of `find_port_calls`.
        classified: The reports that the calls were found in, sorted by `track` and `time`.

    Returns:
        A `VOYAGES` table. A reporting gap counts as a great circle towards `distance_km`.
    """

    def get_next(name: str) -> pl.Expr:
        return pl.col(name).shift(-1).over(VESSEL)

    voyages = calls.with_columns(
        from_port="port",
        from_unlocode="unlocode",
        to_port=get_next("port"),
        to_unlocode=get_next("unlocode"),
        arrival=get_next("arrival"),
        arrival_observed=get_next("arrival_observed"),
        draught_m="draught_out_m",
        destination="next_destination",
    ).drop_nulls("arrival")
    first, last = find_report_rows(voyages, classified, "departure", "arrival")
    lat, lon = classified["lat"].to_numpy(), classified["lon"].to_numpy()
    step_km = compute_distance_km(lat[:-1], lon[:-1], lat[1:], lon[1:])
    step_s = np.diff(classified["time"].dt.epoch("s").to_numpy())
    is_gap = step_s > MAX_GAP_S
    at_rest = classified["behavior"].is_in(["anchored", "moored"]).to_numpy()
    step_km[at_rest[:-1] & at_rest[1:] & ~is_gap] = 0  # position noise and swinging

    def sum_steps(values: np.ndarray) -> np.ndarray:
        totals = np.append(0, np.cumsum(values))
        return totals[last] - totals[first]

    voyages = voyages.with_columns(
        build_lines(classified, first, last),
        duration_h=compute_hours("departure", "arrival").round(2),
        distance_km=sum_steps(step_km).round(1),
        gap_h=(sum_steps(step_s * is_gap) / 3600).round(2),
    )
    return conform_to_schema(voyages, VOYAGES)
