"""Encoding of tables as an NMEA log."""

import numpy as np
import polars as pl

from seaken.ais.compilation import jit_kernel
from seaken.ais.nmea import layouts
from seaken.ais.nmea.fragments import ARMOR
from seaken.ais.nmea.layouts import Field
from seaken.ais.nmea.records import Bytes
from seaken.ais.schema import REPORTS, TIME, VESSELS, conform_to_schema

_BITS = {5: 424, 19: 312, 27: 96}
_DEFAULT_BITS = 168
_SYMBOLS_PER_SENTENCE = 60
_HEX = np.frombuffer(b"0123456789ABCDEF", np.uint8)
_STAR, _BANG, _BACKSLASH = b"*!\\"


def encode_log(reports: pl.DataFrame, vessels: pl.DataFrame | None = None) -> bytes:
    """Return the sentences in time order, each with a tag block for its `time` and `station`.

    `reports` requires `mmsi`, `lat` and `lon`; `message_type` defaults to 1. Each row of
    `vessels` becomes one message 5. Missing columns and nulls are encoded as "not available".
    """
    reports = conform_to_schema(reports, REPORTS).with_row_index("row")
    reports = reports.with_columns(pl.col("message_type").fill_null(1), repeat="repeated")
    by_type = reports.partition_by("message_type", as_dict=True)
    lines = [_format_sentences(rows, message_type) for (message_type,), rows in by_type.items()]
    if vessels is not None and len(vessels):
        static = _build_static_fields(vessels).with_row_index("row", len(reports))
        lines.append(_format_sentences(static, 5))
    if not lines:
        return b""
    log = pl.concat(lines).sort("time", "row", maintain_order=True)["line"].str.join("").item()
    text = np.frombuffer(bytearray(log, "utf-8"), np.uint8)
    _fill_checksums(text)
    return text.tobytes()


def _build_static_fields(vessels: pl.DataFrame) -> pl.DataFrame:
    length, width = pl.col("length_m").round(), pl.col("width_m").round()
    eta = {"month": 0, "day": 3, "hour": 6, "minute": 9}
    return conform_to_schema(vessels, pl.Schema({**VESSELS, "station": pl.String()})).with_columns(
        *(pl.col("eta").str.slice(i, 2).cast(int, strict=False).alias(n) for n, i in eta.items()),
        to_bow=length - length // 2,
        to_stern=length // 2,
        to_port=width - width // 2,
        to_starboard=width // 2,
        message_type=5,
        own_ship=False,
    )


def _encode_payloads(rows: pl.DataFrame, message_type: int) -> pl.Series:
    length = -(-_BITS.get(message_type, _DEFAULT_BITS) // 6)
    symbols = np.zeros((length, len(rows)), np.uint8)
    for name, field in (layouts.HEADER | layouts.NUMERIC_FIELDS[message_type]).items():
        if name in rows.columns:
            raw = (rows[name].cast(pl.Float64).fill_nan(None) * field.per_unit).round()
            if name in ("cog", "heading"):
                raw %= 360 * field.per_unit
            _write_field(symbols, field, raw.fill_null(field.missing).cast(pl.Int64).to_numpy())
    for name, field in layouts.TEXT_FIELDS.get(message_type, {}).items():
        if name in rows.columns:
            size = field.bits // 6
            characters = rows[name].fill_null("").str.to_uppercase().to_numpy().astype(f"S{size}")
            for pos, column in enumerate(characters.view(np.uint8).reshape(-1, size).T):
                _write_field(symbols, Field(field.start + 6 * pos, 6), column.astype(np.int64))
    armored = np.ascontiguousarray(ARMOR[symbols].T).view(f"S{length}").ravel()
    return pl.Series("payload", armored.tolist(), pl.Binary).cast(pl.String)


def _write_field(symbols: Bytes, field: Field, raw: np.ndarray) -> None:
    last = (field.end - 1) // 6
    aligned = (raw & (1 << field.bits) - 1) << 6 * (last + 1) - field.end
    for pos in range(field.start // 6, last + 1):
        symbols[pos] |= (aligned >> 6 * (last - pos) & 63).astype(np.uint8)


def _format_sentences(rows: pl.DataFrame, message_type: int) -> pl.DataFrame:
    """Format each message's lines, with `00` as the checksum placeholder."""
    micros = pl.col("time").cast(TIME).dt.epoch("us")
    epoch = pl.when(micros % 1_000_000 == 0).then(micros // 1_000_000).otherwise(micros // 1000)
    tags = pl.concat_str(
        "s:" + pl.col("station"), "c:" + epoch.cast(pl.String), separator=",", ignore_nulls=True
    )
    head = pl.when(tags != "").then("\\" + tags + "*00\\").otherwise(pl.lit("")) + (
        pl.when("own_ship").then(pl.lit("!AIVDO")).otherwise(pl.lit("!AIVDM"))
    )
    channel = pl.when(pl.col("row") % 2 == 0).then(pl.lit("A")).otherwise(pl.lit("B"))
    payload = pl.col("payload")
    if message_type == 5:
        link = pl.format("{},{}", pl.col("row") % 10, channel)
        first = payload.str.head(_SYMBOLS_PER_SENTENCE)
        second = payload.str.slice(_SYMBOLS_PER_SENTENCE)
        line = pl.format(
            "{},2,1,{},{},0*00\n{},2,2,{},{},2*00\n", head, link, first, head, link, second
        )
    else:
        line = pl.format("{},1,1,,{},{},0*00\n", head, channel, payload)
    return rows.with_columns(_encode_payloads(rows, message_type)).select("time", "row", line=line)


@jit_kernel
def _fill_checksums(text: Bytes) -> None:
    total = 0
    for pos in range(len(text)):
        if text[pos] == _STAR:
            text[pos + 1], text[pos + 2] = _HEX[total >> 4], _HEX[total & 15]
        total = 0 if text[pos] in (_BANG, _BACKSLASH) else total ^ text[pos]
