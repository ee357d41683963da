"""Writing of tables as xlsx, in which text is never a formula, a link or a number."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
import xlsxwriter

from seaken.errors import SeakenError

MAX_ROWS, MAX_CELL_CHARACTERS = 1_048_575, 32_767
_MAX_EXACT_INTEGER = 10**15 - 1
"""A spreadsheet keeps 15 digits, so a longer integer is written as text."""

type _CellWriter = Callable[[int, int, Any], object]


def write_workbook(frames: Iterable[pl.DataFrame], temporary_path: Path, path: Path) -> None:
    """Write one sheet with a frozen header and filters. Times are in UTC. `path` is for errors."""
    table = _collect_rows(frames, path)
    with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
        workbook = xlsxwriter.Workbook(
            temporary_path, {"constant_memory": True, "tmpdir": directory}
        )
        sheet = workbook.add_worksheet()
        bold = workbook.add_format({"bold": True})
        writers = [_make_cell_writer(workbook, sheet, dtype) for dtype in table.dtypes]
        for index, column in enumerate(table):
            longest = column.head(1000).cast(pl.String).str.slice(0, 30).str.len_chars().max()
            sheet.set_column(index, index, max(len(column.name), longest or 0) + 3)  # type: ignore[operator]
            _write_text(sheet, 0, index, column.name, bold)
        for row, values in enumerate(table.iter_rows(), 1):
            for index, value in enumerate(values):
                if value is not None:
                    writers[index](row, index, value)
        sheet.freeze_panes(1, 0)
        if table.width:
            sheet.autofilter(0, 0, table.height, table.width - 1)
        try:
            workbook.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise SeakenError(f"{path}: cannot write the workbook: {error}") from None


def _collect_rows(frames: Iterable[pl.DataFrame], path: Path) -> pl.DataFrame:
    """Concatenate `frames` as columns of numbers, booleans, times and text that fit in a sheet."""
    collected, row_count = [], 0
    for frame in frames:
        collected.append(frame)
        row_count += frame.height
        if row_count > MAX_ROWS:
            raise SeakenError(f"{path}: a sheet holds {MAX_ROWS:,} rows. Write .parquet or .csv")
    table = pl.concat(collected, how="vertical_relaxed")
    native = cs.numeric() | cs.boolean() | cs.datetime() | cs.date() | cs.string()
    table = table.with_columns(
        cs.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None),
        pl.when(cs.float().is_finite()).then(cs.float()),
        *(
            pl.Series(c.name, [None if v is None else str(v) for v in c.to_list()], pl.String)
            for c in table.select(~native)
        ),
    )
    for column in table.select(cs.string()):
        if (column.str.len_chars() > MAX_CELL_CHARACTERS).any():
            raise SeakenError(
                f"{path}: a value of {column.name} exceeds a cell's {MAX_CELL_CHARACTERS:,} "
                "characters. Write .gpkg, .parquet or .csv"
            )
    return table


def _make_cell_writer(workbook: Any, sheet: Any, dtype: pl.DataType) -> _CellWriter:
    if dtype == pl.Boolean:
        return sheet.write_boolean
    if dtype.is_temporal():
        pattern = "yyyy-mm-dd" if dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
        time_format = workbook.add_format({"num_format": pattern})
        return lambda row, column, value: sheet.write_datetime(row, column, value, time_format)
    text_format = workbook.add_format({"num_format": "@"})
    number_format = workbook.add_format({"num_format": "0" if dtype.is_integer() else "General"})

    def write_cell(row: int, column: int, value: Any) -> None:
        if isinstance(value, str) or (isinstance(value, int) and abs(value) > _MAX_EXACT_INTEGER):
            _write_text(sheet, row, column, str(value), text_format)
        else:
            sheet.write_number(row, column, value, number_format)

    return write_cell


def _write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # write_string would emit it as raw XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
    else:
        sheet.write_string(row, column, text, cell_format)
