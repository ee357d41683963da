"""Classification of table rows by sender type or rejection reason."""

import polars as pl

from seaken.ais.counts import SHIP_REPORTS, STATIC_DATA
from seaken.ais.identity import DISTRESS_BEACON, NON_SHIP_BLOCKS, get_non_ship_kind
from seaken.ais.tables.columns import ColumnMapping

_KINDS = ("base_station", "time_response", "aid_to_navigation", "aircraft", DISTRESS_BEACON)
_REASONS = ("no MMSI", "no position", "unreadable time", "other message type")
ROW_CLASSES = (SHIP_REPORTS, STATIC_DATA, *_KINDS, *_REASONS)
REPORT, STATIC_ONLY, FIRST_REJECTED = 0, 1, ROW_CLASSES.index(_REASONS[0])
"""Indices into `ROW_CLASSES`. Those between the last two are the kinds of the `others` table."""

_CLASS_INDEX = {name: pl.lit(index, pl.Int8) for index, name in enumerate(ROW_CLASSES)}
_MESSAGES = {
    "A": [1, 2, 3],
    "B": [18, 19],
    "base_station": [4],
    "time_response": [11],
    "aircraft": [9],
    "aid_to_navigation": [21, 28],
}
_MMSI_BLOCKS = {  # ITU-R M.585, for maritime identification digits 201 to 775
    "base_station": (2_010_000, 7_759_999),
    "aircraft": (111_201_000, 111_775_999),
}


def classify_rows(
    rows: pl.DataFrame, has_invalid_time: pl.Expr, is_static_data: pl.Expr, mapping: ColumnMapping
) -> pl.DataFrame:
    """Add the columns `sender` and `row_class`, an index into `ROW_CLASSES`.

    Args:
        rows: Parsed fields, in which an invalid `mmsi` is null.
        is_static_data: Whether a row has static fields and no position cells.
    """
    mmsi, message_type = pl.col("mmsi"), pl.col("message_type")
    senders = [pl.col("sender")] if "sender" in rows.columns else []
    by_mmsi = pl.when(mmsi.is_null()).then(_CLASS_INDEX["no MMSI"])
    row_class = by_mmsi.when(has_invalid_time).then(_CLASS_INDEX["unreadable time"])
    if mapping.static_only:
        return rows.with_columns(row_class=row_class.otherwise(_CLASS_INDEX[STATIC_DATA]))
    has_position = (pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 180)
    untyped = pl.lit(True)
    if "message_type" in rows.columns:
        by_type = {number: sender for sender, numbers in _MESSAGES.items() for number in numbers}
        senders.append(message_type.replace_strict(by_type, default=None, return_dtype=pl.String))
        untyped = message_type.is_null()
        row_class = row_class.when(message_type.is_in([5, 24])).then(_CLASS_INDEX[STATIC_DATA])
        is_supported = message_type.is_in([*by_type, 27])
        row_class = row_class.when(~is_supported).then(_CLASS_INDEX["other message type"])
    row_class = row_class.when(untyped & is_static_data).then(_CLASS_INDEX[STATIC_DATA])
    row_class = row_class.when(~has_position.fill_null(False)).then(_CLASS_INDEX["no position"])
    if not mapping.layout.ships_only:
        senders += [
            pl.when(untyped & mmsi.is_between(*bounds)).then(pl.lit(sender))
            for sender, bounds in _MMSI_BLOCKS.items()
        ]
    if (rows["mmsi"] >= NON_SHIP_BLOCKS[0][0]).any():
        is_ship = pl.coalesce(*senders, pl.lit("A")).is_in(["A", "B"])
        senders.insert(0, pl.when(is_ship).then(get_non_ship_kind(mmsi)))
    frame = rows.lazy()
    if senders:
        frame = frame.with_columns(sender=pl.coalesce(senders))
        for sender in _KINDS:
            row_class = row_class.when(pl.col("sender") == sender).then(_CLASS_INDEX[sender])
    return frame.with_columns(row_class=row_class.otherwise(_CLASS_INDEX[SHIP_REPORTS])).collect()
