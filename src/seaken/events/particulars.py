"""A vessel's particulars, which every table of results carries."""

import re

import polars as pl

from seaken.ais.codes import SHIP_TYPES, get_ship_type_name
from seaken.ais.schema import conform_to_schema

PARTICULARS = pl.Schema(
    {
        "name": pl.String(),
        "imo": pl.Int64(),
        "flag": pl.String(),
        "ship_type": pl.Int16(),
        "ship_type_name": pl.String(),
        "length_m": pl.Float64(),
    }
)

_FLAG_NAMES = {
    "AE": "United Arab Emirates",
    "AG": "Antigua and Barbuda",
    "CF": "Central African Republic",
    "DO": "Dominican Republic",
    "GQ": "Equatorial Guinea",
    "KN": "Saint Kitts and Nevis",
    "KP": "North Korea",
    "KR": "South Korea",
    "MK": "North Macedonia",
    "ST": "Sao Tome and Principe",
    "TT": "Trinidad and Tobago",
    "UK": "United Kingdom",
    "US": "United States",
    "VC": "Saint Vincent and the Grenadines",
}
"""By pyais's country code: full names where it abbreviates."""


def add_particulars(table: pl.DataFrame, vessels: pl.DataFrame, prefix: str = "") -> pl.DataFrame:
    """Insert the `PARTICULARS` columns after `mmsi`, replacing any that `table` has.

    Args:
        table: Rows with `mmsi`. Their order is kept.
        vessels: One row per MMSI, with any of the `VESSELS` columns.
        prefix: The prefix of the key and of the new columns, such as `other_`.
    """
    key, names = f"{prefix}mmsi", [prefix + name for name in PARTICULARS]
    table = table.drop(names, strict=False)
    known = table.select(mmsi=pl.col(key).unique()).join(vessels, on="mmsi", how="left")
    particulars = conform_to_schema(known, PARTICULARS).with_columns(
        known["mmsi"],
        flag=known.select(get_flag(pl.col("mmsi"))).to_series(),
        ship_type_name=get_ship_type_name(pl.col("ship_type")),
    )
    joined = table.join(
        particulars.select(pl.all().name.prefix(prefix)), on=key, how="left", maintain_order="left"
    )
    index = table.columns.index(key) + 1
    return joined.select(*table.columns[:index], *names, *table.columns[index:])


def get_flag(mmsi: pl.Expr) -> pl.Expr:
    """Return the flag state of a ship's MMSI (MIDxxxxxx) or of its boat's (98MIDxxxx), or null."""
    from pyais.constants import COUNTRY_MAPPING

    names = {
        mid: _FLAG_NAMES.get(code) or re.sub(r" Is$", " Islands", name)
        for mid, (code, name) in COUNTRY_MAPPING.items()
    }
    mid = pl.when(is_daughter_craft(mmsi)).then(mmsi // 10**4 % 1000).otherwise(mmsi // 10**6)
    return mid.replace_strict(names, default=None, return_dtype=pl.String)


def is_daughter_craft(mmsi: pl.Expr) -> pl.Expr:
    """Test for the MMSI of a craft associated with a parent ship (ITU-R M.585)."""
    return mmsi // 10**7 == 98


def has_ship_type(*families: str, column: str = "ship_type") -> pl.Expr:
    """Test whether `column` is in one of the `SHIP_TYPES` families; False if it is null."""
    codes = [code for family in families for code in SHIP_TYPES[family]]
    return pl.col(column).is_in(codes).fill_null(False)
