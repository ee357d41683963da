"""Schemas of the tables that every reader produces."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from seaken.ais.counts import Counts
from seaken.tabular.timezones import UTC_TIME

TIME = UTC_TIME

REPORTS = pl.Schema(
    {
        "time": TIME,
        "mmsi": pl.Int64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "sog": pl.Float64(),
        "cog": pl.Float64(),
        "heading": pl.Int16(),
        "status": pl.Int8(),
        "message_type": pl.Int8(),
        "transceiver": pl.String(),
        "repeated": pl.Boolean(),
        "own_ship": pl.Boolean(),
        "station": pl.String(),
        "signal_dbm": pl.Float64(),
        "slot_timeout": pl.Int8(),
        "slot_offset": pl.Int16(),
    }
)
"""Ships' position reports. `mmsi`, `lat`, `lon`, `repeated` and `own_ship` are never null.

The last three columns are null unless the source has them. `slot_timeout` is the number of further
frames (60 s each) in which the ship reserves this slot. `slot_offset` is the number of slots
(`SLOTS_PER_FRAME` a frame) from this transmission to another that it announces.
"""
SLOTS_PER_FRAME = 2250

VESSELS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        "name": pl.String(),
        "imo": pl.Int64(),
        "call_sign": pl.String(),
        "ship_type": pl.Int16(),
        "length_m": pl.Float64(),
        "width_m": pl.Float64(),
        "draught_m": pl.Float64(),
        "destination": pl.String(),
        "eta": pl.String(),
        "time": TIME,
        "vessel_id": pl.String(),
    }
)
"""Static and voyage data. `eta` is `MM-DD HH:MM`; `time` is the time of the latest report.
`vessel_id` is the file's own identifier, for a vessel that has no MMSI."""

VOYAGE_HISTORY = pl.Schema(
    {name: VESSELS[name] for name in ("mmsi", "time", "draught_m", "destination")}
)
"""The first and last report of each run of equal draught and destination, by MMSI and time."""

OTHERS = pl.Schema(
    {
        "time": TIME,
        "mmsi": pl.Int64(),
        "kind": pl.String(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "name": pl.String(),
        "message_type": pl.Int8(),
        "station": pl.String(),
        "status": pl.Int8(),
    }
)
"""Positions of non-ship stations. `kind` is `base_station`, `aid_to_navigation` (net buoys too),
`distress_beacon`, `aircraft` or `time_response` (message 11, which any station may send).
`status` is the navigational status, where the message has one."""

REJECTED = pl.Schema({"line": pl.Int64(), "reason": pl.String(), "text": pl.String()})
"""Rejected input lines. `line` is 1-based."""


def conform_to_schema(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Select and cast the columns of `schema`; missing columns are filled with null."""
    columns = table.to_dict()

    def get_column(name: str, dtype: pl.DataType) -> pl.Series:
        if name not in columns:
            return pl.Series(name, [None], dtype).new_from_index(0, len(table))
        return columns[name] if columns[name].dtype == dtype else columns[name].cast(dtype)

    return pl.DataFrame([get_column(name, dtype) for name, dtype in schema.items()])


def merge_vessels(vessels: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return one row per MMSI, with the latest non-null value of each field."""
    return (
        pl.concat([VESSELS.to_frame(), *vessels])
        .sort("time", maintain_order=True)
        .group_by("mmsi")
        .agg(pl.all().drop_nulls().last())
        .sort("mmsi")
    )


def merge_voyage_history(vessels: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the `VOYAGE_HISTORY` of unmerged `vessels` rows, or of earlier results.

    Rows without a time, or with neither a draught nor a destination, are omitted.
    """
    frames = (frame.select(VOYAGE_HISTORY.names()) for frame in vessels)
    values = pl.col("mmsi", "draught_m", "destination")
    return (
        pl.concat([VOYAGE_HISTORY.to_frame(), *frames])
        .filter(
            pl.col("time").is_not_null(),
            pl.any_horizontal(pl.col("draught_m", "destination").is_not_null()),
        )
        .sort(VOYAGE_HISTORY.names())
        .filter(pl.any_horizontal(values.ne_missing(values.shift(step)) for step in (1, -1)))
        .unique(maintain_order=True)
    )


@dataclass
class Batch:
    """The tables decoded from one chunk of input. `vessels` may have several rows per MMSI.

    `voyage_history` is filled only where `vessels` has been merged to one row per MMSI.
    """

    reports: pl.DataFrame = field(default_factory=REPORTS.to_frame().clone)
    vessels: pl.DataFrame = field(default_factory=VESSELS.to_frame().clone)
    others: pl.DataFrame = field(default_factory=OTHERS.to_frame().clone)
    rejected: pl.DataFrame = field(default_factory=REJECTED.to_frame().clone)
    counts: Counts = field(default_factory=Counts)
    voyage_history: pl.DataFrame = field(default_factory=VOYAGE_HISTORY.to_frame().clone)

    @classmethod
    def join(cls, batches: Iterable[Batch]) -> Batch:
        """Concatenate the tables of `batches` and sum their counts."""
        batches = list(batches)
        if len(batches) < 2:
            return batches[0] if batches else cls()
        counts = Counts()
        for batch in batches:
            counts.add(batch.counts)
        return cls(
            pl.concat((batch.reports for batch in batches), how="diagonal_relaxed"),
            pl.concat(batch.vessels for batch in batches),
            pl.concat(batch.others for batch in batches),
            pl.concat(batch.rejected for batch in batches),
            counts,
            pl.concat(batch.voyage_history for batch in batches),
        )
