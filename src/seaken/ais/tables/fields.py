"""Parsing of table cells into typed report fields, with "not available" as null."""

import re

import polars as pl

from seaken.ais.tables.labels import parse_status_label
from seaken.ais.tables.layouts import Layout
from seaken.ais.tables.static_data import map_unique_values
from seaken.tabular.cells import is_blank, to_flags, to_numbers, to_text
from seaken.tabular.coordinates import parse_points, to_degrees

_SENDERS = {
    r"^base ?(?:station)?$": "base_station",
    r"\baton\b|^aids? ?to ?nav": "aid_to_navigation",
    r"rescue transponder|\bsart\b|overboard|\bmob\b|pirb|distress": "distress_beacon",
    r"aircraft|airborne": "aircraft",
    r"^(?:class)?\W*a$": "A",
    r"^(?:class)?\W*b$": "B",
}
_LONG_RANGE = 27
_UPPER_BOUNDS = {"sog": 102.25, "cog": 360, "heading": 360, "status": 16}
_UPPER_BOUNDS |= {"slot_timeout": 8, "slot_offset": 2**15}


def parse_fields(cells: pl.DataFrame) -> pl.DataFrame:
    """Parse the report fields but time and MMSI from canonically named columns of any dtype.

    `sender` is `A`, `B` or a `kind` of the `others` table, if the source specifies it.
    """
    parsers = {
        "lat": to_degrees,
        "lon": to_degrees,
        "sog": lambda column: to_numbers(column, "kn|kts?|knots?|节|節|노트"),
        "cog": lambda column: to_numbers(column, "deg|度|도"),
        "heading": lambda column: to_numbers(column, "deg|度|도"),
        "status": _parse_status_column,
        "message_type": to_numbers,
        "transceiver": lambda column: map_unique_values(column, _parse_sender, pl.String),
        "repeated": to_flags,
        "own_ship": to_flags,
        "station": to_text,
        "signal_dbm": lambda column: to_numbers(column, "dbm?"),
        "slot_timeout": to_numbers,
        "slot_offset": to_numbers,
    }
    columns = {name: parse(cells[name]) for name, parse in parsers.items() if name in cells.columns}
    if "geometry" in cells.columns and not {"lat", "lon"} <= columns.keys():
        columns |= parse_points(cells["geometry"]).to_dict()
    fields = pl.DataFrame(columns)
    for axis, suffix, letter in (("lat", "north_south", "S"), ("lon", "east_west", "W")):
        if suffix in cells.columns and axis in fields.columns:
            is_negative = to_text(cells[suffix]).str.head(1).str.to_uppercase().eq_missing(letter)
            fields = fields.with_columns((-fields[axis].abs()).zip_with(is_negative, fields[axis]))
    return fields.rename({"transceiver": "sender"}, strict=False)


def contains_message_types(cells: pl.Series) -> bool:
    """Return whether a column named `type` holds message types, rather than ship types."""
    values = cells.filter(~is_blank(cells))
    return len(values) > 0 and to_numbers(values.unique()).is_between(1, 28).fill_null(False).all()


def _parse_status_column(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.String:
        return map_unique_values(cells, parse_status_label, pl.Int16)
    return to_numbers(cells)


def _parse_sender(label: str) -> str | None:
    text = label.strip().lower().replace("_", " ")
    return next((sender for pattern, sender in _SENDERS.items() if re.search(pattern, text)), None)


def convert_units(fields: pl.DataFrame, scales: dict[str, float], layout: Layout) -> pl.DataFrame:
    """Convert to knots and degrees, and replace the AIS "not available" sentinels with null."""
    present = set(fields.columns)
    value = {name: pl.col(name) for name in present}
    for name in (name for name in present if scales.get(name, 1) != 1):
        is_signed = scales[name] < 0 and not (fields[name] > 0).any()  # -70 under "Lon (W)"
        value[name] = (value[name] * (1 if is_signed else scales[name])).round(9)
    for name, span in (("sog", 102.4), ("cog", 409.6)):
        if layout.overflows and name in present and (fields[name] < 0).any():
            unwrapped = (value[name] + span).round(1)
            value[name] = pl.when(value[name] < 0).then(unwrapped).otherwise(value[name])
    if "message_type" in present:
        value["message_type"] = _mask_out_of_range(value["message_type"], 1, 29).cast(pl.Int8)
        if "sog" in present:
            has_sog = value["message_type"].ne_missing(_LONG_RANGE) | (value["sog"] != 63)
            value["sog"] = pl.when(has_sog).then(value["sog"])
    for name, end in _UPPER_BOUNDS.items():
        if name in present:
            value[name] = _mask_out_of_range(value[name], 0, end)
    if "heading" in present:
        value["heading"] = value["heading"].round().cast(pl.Int16) % 360
    return fields.lazy().select(**value).collect()


def _mask_out_of_range(value: pl.Expr, low: float, end: float) -> pl.Expr:
    return pl.when(value.is_between(low, end, closed="left")).then(value)
