"""Encoding of tables and arrays for the page's JavaScript."""

import base64
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

IDENTIFIER_COLUMNS = (
    "mmsi",
    "other_mmsi",
    "imo",
    "other_imo",
    "track",
    "ship_type",
    "year",
    "seed",
)
"""Integer columns that are displayed without thousands separators."""


def encode_array(values: ArrayLike, dtype: str) -> dict[str, str]:
    """Encode `values` as little-endian base64. `dtype` is `uint8`, `uint32` or `int32`."""
    raw = np.asarray(values).astype(np.dtype(dtype).newbyteorder("<")).tobytes()
    return {"packed": dtype, "base64": base64.b64encode(raw).decode()}


def encode_columns(frame: pl.DataFrame) -> list[dict[str, Any]]:
    return [encode_column(series) for series in frame.iter_columns()]


def encode_column(series: pl.Series) -> dict[str, Any]:
    """Encode name, kind and values. Times become epoch seconds, and non-finite numbers null."""
    if series.dtype == pl.Datetime:
        kind, values = "time", series.dt.epoch("s").to_list()
    elif series.dtype == pl.Boolean:
        kind, values = "text", series.replace_strict({True: "yes", False: "no"}).to_list()
    elif series.dtype.is_integer():
        kind, values = "id" if series.name in IDENTIFIER_COLUMNS else "count", series.to_list()
    elif series.dtype.is_numeric():
        numbers = series.cast(pl.Float64).round_sig_figs(8)
        kind, values = "number", numbers.set(~numbers.is_finite(), None).to_list()
    else:
        kind, values = "text", [None if value is None else str(value) for value in series.to_list()]
    return {"name": series.name, "kind": kind, "values": values}
