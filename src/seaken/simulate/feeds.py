"""Serialization of a world's reports and station to the formats of real input files."""

import json
from datetime import UTC, datetime

import polars as pl

from seaken.ais.nmea.encode import encode_log
from seaken.geo.station import Station

START = datetime(2024, 6, 1, tzinfo=UTC)
"""The start time of every world."""

_CLASS_A = pl.col("transceiver") == "A"


def to_timestamp(seconds: pl.Expr) -> pl.Expr:
    """Convert seconds since `START` to timestamps."""
    return pl.lit(START) + pl.duration(seconds=seconds.round().cast(pl.Int64), time_unit="us")


def encode_station_log(received: pl.DataFrame, vessels: pl.DataFrame) -> bytes:
    """Encode NMEA with tag blocks: messages 1, 3 and 5 for Class A, and 18 for Class B."""
    at_rest = pl.col("status") != 0
    reports = received.join(vessels.select("mmsi", "transceiver"), "mmsi", maintain_order="left")
    reports = reports.with_columns(
        pl.col("heading").fill_nan(None),
        time=to_timestamp(pl.col("time_s")),
        message_type=pl.when(~_CLASS_A).then(18).when(at_rest).then(3).otherwise(1),
    )
    statics = reports.filter("has_static").select("mmsi", "time")
    return encode_log(reports, statics.join(vessels, "mmsi", maintain_order="left"))


def build_reference_table(reference: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    """Return the reports with MarineCadastre's column names, sorted by time."""
    return (
        reference.join(vessels, "mmsi")
        .sort("time_s", "mmsi")
        .select(
            MMSI="mmsi",
            BaseDateTime=to_timestamp(pl.col("time_s")).dt.replace_time_zone(None),
            LAT=pl.col("lat").round(5),
            LON=pl.col("lon").round(5),
            SOG="sog",
            COG="cog",
            Heading=pl.col("heading").fill_nan(511).cast(pl.Int16),
            VesselName="name",
            VesselType="ship_type",
            Status=pl.when(_CLASS_A).then("status"),
            Length=pl.col("length_m").cast(pl.Int16),
            TransceiverClass="transceiver",
        )
    )


def format_station_toml(station: Station) -> str:
    """Format the explicitly set keys, with absolute paths."""

    def format_table(table: dict[str, object]) -> str:
        pairs = (pair for pair in table.items() if not isinstance(pair[1], dict))
        return "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False, default=lambda p: str(p.resolve()))}\n"
            for key, value in pairs
        )

    keys = station.model_dump(exclude_unset=True, exclude_none=True)
    tables = (f"\n[{name}]\n{format_table(t)}" for name, t in keys.items() if isinstance(t, dict))
    return "# The station of a simulated world.\n" + format_table(keys) + "".join(tables)
