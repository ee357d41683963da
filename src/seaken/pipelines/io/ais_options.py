"""The input types and options of every job that reads AIS."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, TypedDict

from seaken.files import PathLike

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

type AisSource = PathLike | pl.DataFrame | pl.LazyFrame | pd.DataFrame
"""A file, a directory, a store, `-` for standard input, or a frame."""

type AisInput = AisSource | Sequence[AisSource]


class AisOptions(TypedDict, total=False):
    """Report filters and parsing options."""

    start: str | datetime | None
    """Inclusive."""
    end: str | datetime | None
    """Exclusive."""
    bbox: str | Sequence[float] | None
    """West, south, east and north, in degrees."""
    mmsi: Sequence[int | str] | None
    ship_type: Sequence[int | str] | None
    """Codes, or names such as `cargo`."""
    timezone: str
    """The time zone of timestamps that have none. Default: UTC."""
    encoding: str
    """The encoding of text files. Default: UTF-8."""
    columns: Mapping[str, str] | None
    """Maps canonical column names to the names in the input."""
