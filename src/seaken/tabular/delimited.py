"""Delimited text (CSV, TSV). Each line is one row, so an unpaired quote affects no other row."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.cells import normalize_column_name, unescape_formulas
from seaken.tabular.chunks import (
    MAX_COLUMNS,
    Chunk,
    ColumnMatcher,
    ParsedChunk,
    UnsupportedFileError,
    check_column_count,
    make_line_chunks,
    read_line_blocks,
)

MAX_TITLE_ROWS = 100
_MAX_LINES_PER_CELL = 20
_SEPARATORS = ",;\t| "
_ESCAPED_FORMULA = re.compile(rb"'[=+\-@\t\r]")
_NUMBER_OR_TIME = re.compile(r"[-+]?\d[\d.,]*|\d+[-/.]\d+[-/.]\d+(?:[ T][\d:.]+[-+:\w ]*)?")
_ALIGNED_COLUMNS = "its columns are lined up with spaces. Save it as CSV"
TRUNCATION_MARKER = "\0cut"
"""Appended to a truncated last line."""


def read_delimited_chunks(
    name: str, stream: io.BufferedReader, matcher: ColumnMatcher
) -> Iterator[Chunk]:
    """Yield the lines below the header: the first line with the most required columns."""
    blocks = read_line_blocks(name, stream)
    text = io.BytesIO(next(blocks, b""))
    dialect, line, start = _find_header(text, matcher)
    if matcher.count_missing(dialect.names) and (no_header := _find_first_data_row(text, matcher)):
        dialect, line, start = no_header
        if dialect.separator == " " and b"  " in text.getvalue()[start:].partition(b"\n")[0]:
            raise UnsupportedFileError(f"{name}: {_ALIGNED_COLUMNS}")
    else:
        _reject_unsplit_columns(name, dialect, matcher)
    check_column_count(name, dialect.names)
    marked = map(dialect.mark_truncated_line, chain([text.getvalue()[start:]], blocks))
    del text
    chunks = make_line_chunks(name, dialect, marked, line + 1)
    yield next(chunks, Chunk(name, dialect, b"", 0))
    yield from chunks


def starts_with_header(head: bytes, matcher: ColumnMatcher) -> bool:
    """Return whether the first line of `head` names every required column."""
    line = head.partition(b"\n")[0].decode(errors="replace")
    names = (_parse_header(line, separator) for separator in _SEPARATORS if separator in line)
    return ":" not in line and not all(map(matcher.count_missing, names))


def _reject_unsplit_columns(name: str, dialect: DelimitedFormat, matcher: ColumnMatcher) -> None:
    """Raise for a valid header whose rows are quoted as one cell or padded with spaces."""
    if (
        len(dialect.names) == 1
        and matcher.count_missing([])
        and starts_with_header(dialect.names[0].encode(), matcher)
    ):
        raise UnsupportedFileError(f"{name}: each row is quoted as one cell. Split it into columns")
    is_padded = any(column.startswith("column_") for column in dialect.names[1:-1])
    if dialect.separator == " " and is_padded and not matcher.count_missing(dialect.names):
        raise UnsupportedFileError(f"{name}: {_ALIGNED_COLUMNS}")


def _find_header(text: io.BytesIO, matcher: ColumnMatcher) -> tuple[DelimitedFormat, int, int]:
    """Return the header's format, its line number and the byte offset of the next line."""
    best = ((float("inf"), 0), DelimitedFormat(",", ()), 0, 0)
    for line_number in range(1, MAX_TITLE_ROWS + 2):
        line = text.readline().decode("utf-8-sig", errors="replace").strip("\r\n")
        for separator in _SEPARATORS if line.strip() else "":
            names = _parse_header(line, separator)
            missing_count = matcher.count_missing(names)
            word_count = sum(not re.match(r"column_\d+$|[-+\d.]", name) for name in names)
            rank = (missing_count, 0 if separator == " " else -min(word_count, 3))
            if rank < best[0]:
                best = (rank, DelimitedFormat(separator, names), line_number, text.tell())
            if not missing_count and word_count > 1 and separator != " ":  # a title has spaces too
                return best[1:]
    return best[1:]


def _find_first_data_row(
    text: io.BytesIO, matcher: ColumnMatcher
) -> tuple[DelimitedFormat, int, int] | None:
    """If there is no header, return the format, and the line count and offset of the titles."""
    text.seek(0)
    titles: list[str] = []
    for line_count in range(MAX_TITLE_ROWS):
        start = text.tell()
        line = text.readline().decode("utf-8-sig", errors="replace").strip("\r\n")
        rows = {s: [c.strip() for c in _split_cells(line, s)[: MAX_COLUMNS + 1]] for s in ",;\t|"}
        if max(map(len, rows.values())) < 3:
            rows = {" ": _split_cells(line, " ")[: MAX_COLUMNS + 1]}
        counts = {s: sum(bool(_NUMBER_OR_TIME.fullmatch(c)) for c in rows[s]) for s in rows}
        separator = max(counts, key=counts.__getitem__)
        cells = rows[separator]
        labels = [cell for cell in cells if cell]
        is_column_index = labels == [*map(str, range(len(labels)))]  # pandas' default header
        if counts[separator] >= 3 and not is_column_index:
            widths = (len(_split_cells(title.strip(), separator)) for title in titles)
            has_header = any(2 * width > len(cells) for width in widths)
            names = None if has_header else matcher.name_columns(cells)
            return (DelimitedFormat(separator, tuple(names)), line_count, start) if names else None
        titles.append(line)
    return None


def _parse_header(line: str, separator: str) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for column_number, cell in enumerate(_split_cells(line, separator)[: MAX_COLUMNS + 1], 1):
        name = cell.strip(" \t\xa0\"'\ufeff")
        names[name if name and name not in names else f"column_{column_number}"] = None
    return tuple(names)


def _split_cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    except csv.Error:
        return [line]


@dataclass(frozen=True)
class DelimitedFormat:
    separator: str
    names: tuple[str, ...]

    def mark_truncated_line(self, block: bytes) -> bytes:
        """Mark an unterminated last line with too few cells, since it may end inside a number."""
        last = block[block.rfind(b"\n") + 1 :]
        is_truncated = last.strip() and last.count(self.separator.encode()) < len(self.names) - 1
        return block + TRUNCATION_MARKER.encode() if is_truncated else block

    def parse_chunk(self, chunk: Chunk, matcher: ColumnMatcher) -> ParsedChunk:
        dtypes = matcher.select_dtypes(self.names)
        if not chunk.row_count:
            return ParsedChunk(pl.DataFrame(schema=dtypes), self.names)
        body, errors = (chunk.body, {}) if self._is_regular(chunk) else self._repair_lines(chunk)
        first_row = dict(zip(self.names, self._split_first_row(body), strict=False))
        guessed = {
            n: t if _matches_dtype(first_row.get(n, ""), t) else pl.String
            for n, t in dtypes.items()
        }
        with suppress(pl.exceptions.ComputeError):
            if set(guessed.values()) != {pl.String}:
                return ParsedChunk(self._read_csv(body, guessed), self.names, errors)
        table = self._read_csv(body, dict.fromkeys(dtypes, pl.String))
        return ParsedChunk(table, self.names, errors | self._find_repeated_headers(chunk, matcher))

    def _is_regular(self, chunk: Chunk) -> bool:
        """Return whether quotes enclose only complete cells and each row has the header's width."""
        body, separator = chunk.body, self.separator.encode()
        if b'"' in body:
            cell_char = rb"[^%b\r\n]" % re.escape(separator)
            body = re.sub(rb'"(?<!%b")[^"\n\0]*"(?!%b)' % (cell_char, cell_char), b"", body)
        structure = body.translate(None, bytes(set(range(256)) - {*separator, *b'"\n\0'}))
        row = separator * (len(self.names) - 1) + b"\n"
        if not chunk.body.endswith(b"\n"):
            structure += b"\n"
        return len(structure) == len(row) * chunk.row_count and structure == row * chunk.row_count

    def _split_first_row(self, body: bytes) -> list[str]:
        line = io.BytesIO(body).readline().decode(errors="replace")
        return _split_cells(line.strip(), self.separator)

    def _read_csv(self, body: bytes, dtypes: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
        table = pl.scan_csv(
            body,
            has_header=False,
            separator=self.separator,
            quote_char='"' if b'"' in body else None,
            schema={name: dtypes.get(name, pl.String) for name in self.names},
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        table = table.select(pl.nth(self.names.index(name)) for name in dtypes)
        if b"'" in body and _ESCAPED_FORMULA.search(body):
            table = table.with_columns(unescape_formulas(pl.col(pl.String)))
        return table.collect()

    def _repair_lines(self, chunk: Chunk) -> tuple[bytes, dict[int, str]]:
        """Return the body with valid quoting and no extra cells, and the errors by row index."""
        separator = re.escape(self.separator).replace("\\\t", "\t")
        quoted = r'"(?:[^"\x00]|"")*"'
        cell = rf'(?:{quoted}|[^"\x00{separator}]*)'
        lines = chunk.read_lines()
        unquoted = lines.str.replace_all(quoted, "q").str.strip_chars_end(self.separator)
        too_wide = unquoted.str.count_matches(self.separator, literal=True) >= len(self.names)
        is_well_quoted = lines.str.contains(rf"^{cell}(?:{separator}{cell})*$")
        malformed_rows = (too_wide | ~is_well_quoted).arg_true().to_list()
        if not malformed_rows:
            return chunk.body, {}
        text, row_errors = lines.to_list(), {}
        for row in malformed_rows:
            if row in row_errors:
                continue
            cells, line_count = self._split_row(text[row : row + _MAX_LINES_PER_CELL])
            if text[row].endswith(TRUNCATION_MARKER):
                cells, row_errors[row] = [], "line cut short"
            elif any(cell.strip() for cell in cells[len(self.names) :]):
                cells, row_errors[row] = [], "more cells than the header"
            for next_row in range(row + 1, row + line_count):
                text[next_row], row_errors[next_row] = "", "rest of a cell with a line break"
            text[row] = self.separator.join(
                '"' + c.replace('"', '""') + '"' if c else "" for c in cells
            )
        return ("\n".join(text) + "\n").encode(), row_errors

    def _split_row(self, lines: list[str]) -> tuple[list[str], int]:
        """Return the cells of the row that starts at `lines[0]`, and its line count."""
        column_count = len(self.names)
        line = lines[0].rstrip("\r")
        unquoted = line.split(self.separator)
        if line.count('"') % 2 == 0:
            return _split_cells(line, self.separator), 1
        if len(unquoted) < column_count:
            reader = csv.reader((f"{text} " for text in lines), delimiter=self.separator)
            with suppress(csv.Error):
                cells = next(reader)
                if len(cells) == column_count:
                    return cells, reader.line_num
        return [cell.strip('"').replace('""', '"') for cell in unquoted], 1

    def _find_repeated_headers(self, chunk: Chunk, matcher: ColumnMatcher) -> dict[int, str]:
        """Return row errors for the headers of concatenated files. Raise if a header differs."""
        lines = chunk.read_lines()
        candidates = (~lines.str.contains(r"\d\d\d") & lines.str.contains(r"\pL.*\pL")).arg_true()
        header_keys, row_errors = [*map(normalize_column_name, self.names)], {}
        is_same_header: dict[str, bool] = {}
        for row, line in zip(candidates, lines.gather(candidates), strict=True):
            if line not in is_same_header:
                names = _parse_header(line, self.separator)
                is_same_header[line] = [*map(normalize_column_name, names)] == header_keys
                if not is_same_header[line] and len(names) > 2 and not matcher.count_missing(names):
                    raise SeakenError(
                        f"{chunk.name}: line {chunk.first_line + row} is a second header, with "
                        "other columns. Keep such tables in separate files"
                    )
            if is_same_header[line]:
                row_errors[row] = "repeated header"
        return row_errors


def _matches_dtype(cell: str, dtype: type[pl.DataType]) -> bool:
    return bool(re.fullmatch(r"-?\d*" if dtype == pl.Int64 else r"[-+\d.e]*", cell))
