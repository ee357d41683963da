"""Stand-in MMSIs, for vessels that a file identifies in another way.

A stand-in is negative, so it is never a real MMSI. `vessel_id` holds the file's own identifier.
"""

import re

import polars as pl

MAX_MMSI = 2**30 - 1
"""The maximum of the 30-bit field. Provider data contains a few real ten-digit MMSIs."""
MIN_STAND_IN = -(2**42)
"""Wide enough that 100,000 identifiers collide once in 900 inputs, and fits in a track ID."""
_MAX_HASHED = -(2**34)
"""Values above this are left to identifiers that are negative integers themselves."""


def compute_stand_in(identifier: str) -> int:
    """Return the stand-in MMSI of `identifier`. A stand-in is its own stand-in."""
    from xxhash import xxh64_intdigest

    if re.fullmatch(r"-[1-9]\d{0,12}", identifier, re.ASCII) and int(identifier) >= MIN_STAND_IN:
        return int(identifier)
    digest = xxh64_intdigest(identifier.encode(errors="replace"))
    return _MAX_HASHED - digest % (_MAX_HASHED - MIN_STAND_IN)


def add_vessel_ids(table: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    """Insert `vessel_id` after `mmsi`, and `other_vessel_id` after `other_mmsi`.

    Args:
        table: Any result. It is returned unchanged if no vessel has a stand-in MMSI.
        vessels: The vessels table of the input.
    """
    if "vessel_id" not in vessels.columns or not vessels["vessel_id"].count():
        return table
    known = vessels.select("mmsi", "vessel_id").drop_nulls().unique("mmsi", keep="last")
    for prefix in ("", "other_"):
        if f"{prefix}mmsi" in table.columns:
            table = table.drop(f"{prefix}vessel_id", strict=False)
            identifiers = table[f"{prefix}mmsi"].replace_strict(
                known["mmsi"], known["vessel_id"], default=None, return_dtype=pl.String
            )
            index = table.get_column_index(f"{prefix}mmsi") + 1
            table = table.insert_column(index, identifiers.alias(f"{prefix}vessel_id"))
    return table
