"""Reading and validation of label tables."""

import logging
import os
from typing import TYPE_CHECKING

import polars as pl

from seaken.errors import SeakenError, prefix_errors
from seaken.files import PathLike
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.reception.labeling.labels import LABEL_SCHEMA
from seaken.reception.labeling.plausibility import CELL, is_inside
from seaken.tabular.read import read_table
from seaken.tabular.times import parse_times

if TYPE_CHECKING:
    import pandas as pd

type LabelSource = PathLike | pl.DataFrame | pd.DataFrame


log = logging.getLogger(__name__)

NO_VESSEL = -1.0
"""The paper's label for a cell with no vessel."""


def read_labels(source: LabelSource, station: Station) -> pl.DataFrame:
    """Return the valid labels in the station's area: one row per hour and cell, sorted."""
    name = source if isinstance(source, str | os.PathLike) else "the labels"
    table = read_table(source, LABEL_SCHEMA.names())
    with prefix_errors(name):
        hours = parse_times(table["hour"]).dt.truncate("1h").alias("hour")
        table = pl.DataFrame([hours, *map(_parse_numbers, table.select("lat", "lon", "heard"))])
    for keep, reason in (
        (pl.all_horizontal(pl.all().is_not_null()), "a missing value"),
        (pl.col("heard") != NO_VESSEL, "no vessel"),
        (is_inside(station.grid, **CELL), "a position outside the station's area"),
    ):
        row_count, table = table.height, table.filter(keep)
        if table.is_empty():
            cause = f"every remaining row has {reason}" if row_count else "it has no rows"
            raise SeakenError(f"{name}: no usable labels: {cause}")
        if table.height < row_count:
            log.info(f"{name}: excluded {row_count - table.height:,} rows with {reason}")
    cells = table.group_by("hour", lat=CELL["row"] * CELL_DEG, lon=CELL["column"] * CELL_DEG)
    labels = cells.agg(pl.max("heard")).cast(LABEL_SCHEMA).sort("hour", "lat", "lon")
    if labels.height < table.height:
        log.info(f"{name}: merged {table.height - labels.height:,} duplicates of an hour and cell")
    return labels


def _parse_numbers(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
    if column.name == "heard":
        is_valid, expected = numbers.is_in([NO_VESSEL, 0.0, 1.0]), "1 or 0"
    else:
        is_valid, expected = numbers.abs() <= (90 if column.name == "lat" else 360), "in degrees"
    if (invalid := column.filter(~is_valid.fill_null(False)).drop_nulls().drop_nans()).len():
        raise SeakenError(f"{column.name} must be {expected}, not {invalid[0]!r}")
    return numbers
