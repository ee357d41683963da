"""JSON records: one per line, in an array, or in an array inside an object such as GeoJSON's.

Arrays are split into lines here and parsed by Polars. With ijson 3.6 (C backend) instead, reading
200,000 records took 1.2 (flat) to 1.8 (GeoJSON) times the CPU time. It also rejects a whole
document for a NaN, a control character or invalid UTF-8, all of which are accepted here.
"""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, zip_longest
from typing import Any

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.chunks import (
    CHUNK_BYTES,
    MAX_LINE_BYTES,
    Chunk,
    ColumnMatcher,
    ParsedChunk,
    UnsupportedFileError,
    check_column_count,
    make_line_chunks,
    read_line_blocks,
)

MAX_COLUMN_JSON_BYTES = 64 << 20
JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[\[\]{])')

_ARRAY_START = re.compile(r"\[\s*(?=\{)")
_COLUMN_ORIENTED_START = re.compile(r'\{\s*"[^"]*"\s*:\s*(?:\[|\{\s*"\d+"\s*:)')
_SEPARATORS = re.compile(r"[\s,]*")
_KEY = re.compile(r'"([^"]*)"\s*:')
_TEXT = r'[^{}"]|"(?:[^"\\]|\\.)*"'
_RECORD = reduce(lambda inner, _: rf"\{{(?:{_TEXT}|{inner})*\}}", range(3), rf"\{{(?:{_TEXT})*\}}")
"""Matches an object with up to three levels of nested objects."""
_KEYS_SAMPLE_BYTES = 256 << 10
_decode_json = json.JSONDecoder(strict=False).raw_decode


def read_json_chunks(
    name: str, stream: io.BufferedReader, matcher: ColumnMatcher
) -> Iterator[Chunk]:
    """Return chunks with one record per line."""
    if stream.peek().startswith(codecs.BOM_UTF8):
        stream.read(len(codecs.BOM_UTF8))
    head = stream.peek().decode(errors="replace").strip()
    first, *others = re.split(r"(?<=\})\s*[\r\n](?=\{)", head, maxsplit=1)
    array = _ARRAY_START.search(first)
    outer_keys = _KEY.findall(first[: array.start()]) if array else []
    is_record = matcher.count_missing(outer_keys) <= matcher.count_missing([]) - 2
    if head.startswith("[") or (array and not is_record):
        blocks = _join_records(_split_records(name, stream, is_top_level=False))
    elif _COLUMN_ORIENTED_START.match(head) and not others:
        blocks = _join_records(_transpose_columns(name, stream))
    elif first.partition("\n")[0].rstrip(", \r").endswith("}"):
        blocks = read_line_blocks(name, stream)
    else:
        blocks = _join_records(_split_records(name, stream, is_top_level=True))
    return _make_json_chunks(name, blocks, matcher)


def make_record_chunks(
    name: str, records: Iterator[str], matcher: ColumnMatcher
) -> Iterator[Chunk]:
    """Return chunks of `records`, each of which is one line of JSON."""
    return _make_json_chunks(name, _join_records(records), matcher)


def _make_json_chunks(
    name: str, blocks: Iterator[bytes], matcher: ColumnMatcher
) -> Iterator[Chunk]:
    first_block = next(blocks, b"")
    sample = first_block[:_KEYS_SAMPLE_BYTES].decode(errors="replace")
    check_column_count(name, set(_KEY.findall(sample)))
    keys = _KEY.findall(io.BytesIO(first_block).readline().decode(errors="replace"))
    json_format = JsonLinesFormat(frozenset(matcher.select_dtypes(keys)))
    return make_line_chunks(name, json_format, chain([first_block], blocks))


def _transpose_columns(name: str, stream: io.BufferedReader) -> Iterator[str]:
    """Return the records of a column-oriented document, which is the default of pandas."""
    try:
        columns = json.loads(stream.read(MAX_COLUMN_JSON_BYTES))
    except ValueError, RecursionError:
        raise SeakenError(
            f"{name}: JSON in columns is malformed or over {MAX_COLUMN_JSON_BYTES >> 20} MB. "
            "Save it as JSON lines"
        ) from None
    if not all(isinstance(cells, dict | list) for cells in columns.values()):
        names, rows = list(columns), [tuple(columns.values())]
    elif {"columns", "data"} <= columns.keys():
        names, rows = columns["columns"], columns["data"]
    else:
        lists = (c.values() if isinstance(c, dict) else c for c in columns.values())
        names, rows = list(columns), list(zip_longest(*lists))
    return (json.dumps(dict(zip(names, row, strict=False))) for row in rows)


def _join_records(records: Iterator[str]) -> Iterator[bytes]:
    lines, size = [], 0
    for record in records:
        lines.append(record)
        size += len(record)
        if size > CHUNK_BYTES:
            yield "\n".join(lines).encode()
            lines, size = [], 0
    yield "\n".join(lines).encode()


def _split_records(name: str, stream: io.BufferedReader, is_top_level: bool) -> Iterator[str]:
    """Yield records as lines, in bounded memory. With `is_top_level`, no array encloses them."""
    reader = io.TextIOWrapper(stream, encoding="utf-8", errors="replace")
    text, offset, record_count, in_array, has_more = "", 0, 0, is_top_level, True
    is_refilled = False
    while True:
        if has_more and len(text) - offset < MAX_LINE_BYTES:
            block = reader.read(4 * MAX_LINE_BYTES)
            text, offset, has_more = text[offset:] + block, 0, len(block) == 4 * MAX_LINE_BYTES
            is_refilled = len(text) > MAX_LINE_BYTES
        if not in_array:
            if not (array := _ARRAY_START.search(text, offset)):
                break
            offset, in_array = array.end(), True
            continue
        offset = _SEPARATORS.match(text, offset).end()  # type: ignore[union-attr]
        if text.startswith(("]", "["), offset):
            in_array = False
            offset += text[offset] == "]"
        elif offset == len(text) and (has_more or is_top_level):
            if not has_more:
                break
        else:
            try:
                start, offset = offset, _decode_json(text, offset)[1]
            except ValueError, RecursionError:
                raise SeakenError(
                    f"{name}: JSON record {record_count + 1:,} is truncated, malformed or over "
                    f"{MAX_LINE_BYTES >> 20} MB long"
                ) from None
            record_count += 1
            if text.startswith("[", _SEPARATORS.match(text, offset).end()):  # type: ignore[union-attr]
                continue  # a metadata record before the array, as in AISHub responses
            yield text[start:offset].replace("\n", " ")
            if is_refilled:
                leading_records, length = _extract_leading_records(text[offset:])
                offset, is_refilled = offset + length, False
                record_count += len(leading_records)
                yield from leading_records.str.join("\n") if length else ()
    reader.detach()
    if not record_count and re.search(r"\[\s*\[", text):
        raise UnsupportedFileError(f"{name}: JSON rows without names. Save them as objects or CSV")


def _extract_leading_records(text: str) -> tuple[pl.Series, int]:
    """Return the leading records of `text` and their end offset, faster than decoding each."""
    prefix = pl.Series([text]).str.extract_all(rf"^(?:[\s,]*{_RECORD})*").list.first()
    records = prefix.str.extract_all(_RECORD)[0].str.replace_all("\n", " ", literal=True)
    return records, prefix.str.len_chars()[0]


@dataclass(frozen=True)
class JsonLinesFormat:
    """One record per line. Nested values become columns named `outer.inner`."""

    keys: frozenset[str]
    """The matched keys of the first record, so that files of different layouts are not merged."""

    def parse_chunk(self, chunk: Chunk, matcher: ColumnMatcher) -> ParsedChunk:
        with suppress(pl.exceptions.PolarsError):
            table = pl.read_ndjson(chunk.body, infer_schema_length=None)
            if table.height == chunk.row_count:
                table = flatten_columns(table)
                return ParsedChunk(table, table.columns)
        rows: list[dict[str, str]] = []
        row_errors = {}
        for row_index, line in enumerate(chunk.read_lines()):
            rows.append({})
            try:
                rows[-1].update(_flatten_record(json.loads(line.rstrip(", \r"), strict=False)))
            except ValueError, AttributeError, RecursionError:
                row_errors[row_index] = "not a JSON record" if line.strip() else "empty row"
        names = list(dict.fromkeys(name for row in rows for name in row)) or ["column_1"]
        table = pl.DataFrame(pl.Series(n, [row.get(n) for row in rows], pl.String) for n in names)
        return ParsedChunk(table, names, row_errors)


def flatten_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Expand nested fields to `outer.inner` columns, and GeoJSON points to `lon` and `lat`."""
    return pl.DataFrame({leaf.name: leaf for column in table for leaf in _flatten_column(column)})


def _flatten_column(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype == pl.Struct:
        for inner in column.struct.unnest():
            yield from _flatten_column(inner.alias(f"{column.name}.{inner.name}"))
    elif column.name.endswith("coordinates") and column.dtype == pl.List:
        for index, axis in enumerate(("lon", "lat")):
            values = column.list.get(index, null_on_oob=True)
            yield from _flatten_column(values.alias(f"{column.name}.{axis}"))
    elif not column.dtype.is_nested():
        yield column


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if key == "coordinates" and isinstance(value, list):
            value = dict(zip(("lon", "lat"), value, strict=False))
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        elif value is not None and not isinstance(value, list):
            yield prefix + key, str(value).encode(errors="replace").decode()
