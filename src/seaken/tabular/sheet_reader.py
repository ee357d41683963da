"""Spreadsheets (xlsx, xls, ods), read by fastexcel. Each sheet is then parsed as CSV."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from seaken.errors import SeakenError
from seaken.tabular.chunks import Chunk, ColumnMatcher, UnsupportedFileError, check_column_count
from seaken.tabular.delimited import read_delimited_chunks

MAX_CELLS = 50_000_000
_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"')
_TIME_ONLY_PREFIX = "1899-12-31 "
"""The date that fastexcel gives to a cell that holds only a time of day."""


def read_sheets(name: str, file: IO[bytes], matcher: ColumnMatcher) -> Iterator[Iterator[Chunk]]:
    """Yield the chunks of each sheet that is not empty."""
    import fastexcel

    _check_sheet_sizes(name, file)
    file.seek(0)
    try:
        workbook = fastexcel.read_excel(file.read())
    except fastexcel.FastExcelError:
        raise UnsupportedFileError(f"{name}: this is not a spreadsheet, or is corrupt") from None
    for sheet_name in workbook.sheet_names:
        try:
            cells = workbook.load_sheet(sheet_name, header_row=None, dtypes="string").to_polars()
        except fastexcel.FastExcelError as error:
            cause = str(error).partition("\n")[0]
            raise SeakenError(f"{name}: the sheet {sheet_name} is corrupt ({cause})") from None
        if not cells.is_empty():
            text = pl.all().str.replace_all(r"[\r\n]+", " ").str.strip_prefix(_TIME_ONLY_PREFIX)
            lines = cells.select(text).write_csv(include_header=False, separator="\t")
            table_name = name if len(workbook.sheet_names) == 1 else f"{name}/{sheet_name}"
            stream: io.BufferedReader = io.BufferedReader(io.BytesIO(lines.encode()))
            yield read_delimited_chunks(table_name, stream, matcher)


def _check_sheet_sizes(name: str, file: IO[bytes]) -> None:
    """Raise if an xlsx sheet spans too many cells: all are allocated, even the empty ones."""
    if not zipfile.is_zipfile(file):
        return
    archive = zipfile.ZipFile(file)
    for entry in (n for n in archive.namelist() if n.startswith("xl/worksheets/")):
        with archive.open(entry) as sheet:
            dimension = _DIMENSION.search(sheet.read(4096))
        if dimension:
            letters = enumerate(reversed(dimension[1]))
            column_count = sum((letter - ord("@")) * 26**power for power, letter in letters)
            check_column_count(name, range(column_count))
            if column_count * int(dimension[2]) > MAX_CELLS:
                raise SeakenError(f"{name}: a sheet has over {MAX_CELLS:,} cells. Save it as CSV")
