"""Small tables of vessels that move as their speed and course say."""

import datetime as dt
import math

import polars as pl

from seaken.pipelines.io.ais_reader import read_ais

START = dt.datetime(2024, 5, 1, 6, tzinfo=dt.UTC)


def make_voyage(
    mmsi=219000001, lat=55.0, lon=12.0, sog=12.5, cog=80.0, row_count=15, start=START, step_s=60
):
    step_deg = sog * step_s / 3600 / 60
    north, east = step_deg * math.cos(math.radians(cog)), step_deg * math.sin(math.radians(cog))
    index = pl.int_range(row_count)
    return pl.select(
        mmsi=pl.lit(mmsi),
        time=start + pl.duration(seconds=step_s) * index,
        lat=(lat + north * index).round(5),
        lon=(lon + east / math.cos(math.radians(lat)) * index).round(5),
        sog=pl.lit(sog),
        cog=pl.lit(cog),
    )


def read_csv(directory, table, name="trips.csv", **options):
    """Write `table`, a frame or text, to a file in `directory`, and read it as AIS."""
    text = table if isinstance(table, str) else table.write_csv()
    (directory / name).write_text(text, encoding="utf-8")
    return read_ais(directory / name, **options)
