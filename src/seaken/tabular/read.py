"""Format detection, and reading of small tables in any supported format."""

import io
import logging
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.cells import infer_dtype, is_blank, normalize_column_name
from seaken.tabular.chunks import Chunk, ColumnMatcher, UnsupportedFileError
from seaken.tabular.decompression import is_workbook, open_members, open_seekable
from seaken.tabular.delimited import read_delimited_chunks
from seaken.tabular.frames import read_frame_chunks, read_parquet_chunks
from seaken.tabular.records import JSON_START, make_record_chunks, read_json_chunks
from seaken.tabular.sheet_reader import read_sheets
from seaken.tabular.text_decoding import DEFAULT_ENCODING, decode_stream
from seaken.tabular.vector_layers import read_layers
from seaken.tabular.xml_records import XML_START, read_xml_records

log = logging.getLogger(__name__)

_PARQUET, _ZIP, _XLS, _SQLITE = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"SQLite format 3\0"
_UNSUPPORTED_FORMATS = {
    rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){8}|(?:\0[^\0]){8}": "UTF-16 text. Save it as UTF-8, or, "
    "if it holds AIS, give --encoding utf-16",
    rb"7z\xbc\xaf|Rar!|.{257}ustar": "an archive other than gzip, zstd, bzip2, xz or zip. "
    "Extract it first",
    rb"\s*<(?i:!doctype html|html)": "a web page, not a table",
    rb"\0\0\x27\x0a|\x03[^\0][\1-\14][\1-\37].{8}\0\0": "a part of a shapefile. Name its .shp file",
    rb'(?:#|//|```)[^\n]*\n[\s\[]*\{\s*"': "JSON below a comment. Remove its first line",
}
_UNSUPPORTED_MAGIC = re.compile(b"|".join(b"(%b)" % magic for magic in _UNSUPPORTED_FORMATS), re.S)
_IGNORED_ROW_ERRORS = ("empty row", "repeated header", "rest of a cell with a line break")


def _reject_unsupported_format(name: str, head: bytes) -> None:
    """Raise if `head` starts with the signature of a common unsupported format."""
    if match := _UNSUPPORTED_MAGIC.match(head):
        raise UnsupportedFileError(
            f"{name}: this is {[*_UNSUPPORTED_FORMATS.values()][(match.lastindex or 1) - 1]}"
        )


def is_binary_table(head: bytes) -> bool:
    """Return whether `head` starts a Parquet file, a spreadsheet, a GeoPackage or a shapefile."""
    return head.startswith((_PARQUET, _ZIP, _XLS, _SQLITE))


def read_table_chunks(
    name: str, stream: io.BufferedReader, matcher: ColumnMatcher, encoding: str = DEFAULT_ENCODING
) -> Iterator[Chunk]:
    """Return the chunks of a table in any format, which is detected from its start."""
    head = stream.peek()
    if head.startswith(_PARQUET):
        return read_parquet_chunks(name, stream)
    if is_binary_table(head):
        return _read_container_chunks(name, stream, matcher, encoding)
    decoded = decode_stream(name, stream, encoding)
    _reject_unsupported_format(name, head if encoding == DEFAULT_ENCODING else decoded.peek())
    stream = decoded
    if _has_control_bytes(stream.peek()):
        raise UnsupportedFileError(f"{name}: this is neither text nor Parquet, nor another table")
    if JSON_START.match(stream.peek()):
        return read_json_chunks(name, stream, matcher)
    if XML_START.match(stream.peek()):
        return make_record_chunks(name, read_xml_records(name, stream, matcher), matcher)
    return read_delimited_chunks(name, stream, matcher)


def _has_control_bytes(head: bytes) -> bool:
    return not JSON_START.match(head) and len(re.findall(rb"[\0\2-\10\16-\31]", head[:256])) > 2


def _read_container_chunks(
    name: str, stream: io.BufferedReader, matcher: ColumnMatcher, encoding: str
) -> Iterator[Chunk]:
    """Yield the chunks of the sheets or layers that have the required columns, else of the best."""
    head = stream.peek()
    if head.startswith(_SQLITE) and head[68:70] != b"GP":
        raise UnsupportedFileError(f"{name}: this is an SQLite database. Export a table as CSV")
    with open_seekable(stream) as file:
        if head.startswith(_SQLITE):
            tables = read_layers(name, file, ".gpkg", None)
        elif head.startswith(_XLS) or is_workbook(zipfile.ZipFile(file)):
            tables = read_sheets(name, file, matcher)
        else:
            tables = read_layers(
                name, file, ".zip", encoding if encoding != DEFAULT_ENCODING else None
            )
        yield from _select_tables(tables, matcher)


def _select_tables(tables: Iterator[Iterator[Chunk]], matcher: ColumnMatcher) -> Iterator[Chunk]:
    incomplete: list[tuple[int, Chunk, Iterator[Chunk]]] = []
    has_complete = False
    for chunks in tables:
        first = next(chunks)
        if missing_count := matcher.count_missing(first.format.names):
            incomplete.append((missing_count, first, iter(list(chunks))))
        else:
            has_complete = True
            yield from chain([first], chunks)
    fewest_missing = 0 if has_complete else min((entry[0] for entry in incomplete), default=0)
    for missing_count, first, chunks in incomplete:
        if missing_count == fewest_missing:
            yield from chain([first], chunks)
        else:
            log.warning("skipped %s: it lacks required columns", first.name)


def format_column_names(names: Sequence[str], max_length: int = 40) -> str:
    """Format `names` for an error message: truncated, and without control characters."""
    shown = [re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", name[:max_length]) for name in names[:30]]
    return ", ".join(shown + ["..."] * (len(names) > 30)) or "(none)"


def read_table(
    source: Any, required: Sequence[str] = (), header_patterns: Sequence[str] = ()
) -> pl.DataFrame:
    """Read a small table into memory. Numeric and boolean text is converted; times are not.

    Args:
        source: A path or a frame.
        required: Columns that are matched ignoring case and spacing, and renamed to these.
        header_patterns: Patterns for other column names, to distinguish a header from a title.
    """
    matcher = _NameMatcher(required, header_patterns)
    chunks: Iterator[Chunk]
    if isinstance(source, str | os.PathLike):
        source_name = os.fspath(source)
        chunks = (c for member in open_members(source) for c in read_table_chunks(*member, matcher))
    else:
        source_name, chunks = "the frame", read_frame_chunks(source)
    tables = [_parse_valid_rows(chunk, matcher) for chunk in chunks]
    if not tables:
        raise SeakenError(f"{source_name}: there is no table here")
    table = pl.concat(tables, how="diagonal_relaxed")
    blank = pl.DataFrame(is_blank(column) for column in table)
    has_values = ~blank.select(pl.all_horizontal(pl.all())).to_series()
    typed = pl.DataFrame(infer_dtype(column) for column in table)
    return typed.filter(has_values)


@dataclass
class _NameMatcher:
    required: Sequence[str]
    header_patterns: Sequence[str]

    def match_columns(self, names: Sequence[str]) -> dict[str, str]:
        """Map each required column that is in `names` to its source name."""
        source_names = {normalize_column_name(name): name for name in reversed(names)}
        nested = {normalize_column_name(name.rpartition(".")[2]): name for name in names}
        matches = {
            n: n if n in names else (nested | source_names).get(normalize_column_name(n))
            for n in self.required
        }
        return {canonical_name: name for canonical_name, name in matches.items() if name}

    def count_missing(self, names: Sequence[str]) -> int:
        unmatched = (not re.search(p, "\n".join(names), re.I) for p in self.header_patterns)
        return len(self.required) - len(self.match_columns(names)) + sum(unmatched)

    def select_dtypes(self, names: Sequence[str]) -> Mapping[str, type[pl.DataType]]:
        return dict.fromkeys(names, pl.String)

    def name_columns(self, first_row: Sequence[str]) -> None:
        return None


def _parse_valid_rows(chunk: Chunk, matcher: _NameMatcher) -> pl.DataFrame:
    parsed = chunk.format.parse_chunk(chunk, matcher)
    matches = matcher.match_columns(parsed.names)
    if missing := [name for name in matcher.required if name not in matches]:
        raise SeakenError(
            f"{chunk.name}: no {missing[0]} column among: {format_column_names(parsed.names)}"
        )
    for row, reason in parsed.row_errors.items():
        if reason not in _IGNORED_ROW_ERRORS:
            raise SeakenError(f"{chunk.name}: line {chunk.first_line + row}: {reason}")
    table = parsed.table.rename({source: canonical for canonical, source in matches.items()})
    unprefixed = {n: n.removeprefix("properties.") for n in table.columns}
    table = table.rename({old: new for old, new in unprefixed.items() if new not in table.columns})
    return table.filter(~pl.int_range(pl.len()).is_in(list(parsed.row_errors)))
