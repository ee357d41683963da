"""The columns of an input that are the user's own, rather than AIS fields."""

import polars as pl

from seaken.ais.schema import REPORTS
from seaken.ais.tables.columns import ColumnMapping
from seaken.tabular.cells import infer_dtype
from seaken.tabular.chunks import Chunk
from seaken.tabular.frames import FRAME_NAME, FrameFormat


def extract_own_columns(chunk: Chunk, table: pl.DataFrame, mapping: ColumnMapping) -> pl.DataFrame:
    """Return the own columns of `chunk`, which was parsed as `table`.

    A frame's columns keep their dtypes. Text becomes numbers or booleans where all of it is.
    """
    if isinstance(chunk.format, FrameFormat):
        rows = chunk.body.select(~pl.selectors.object() & ~pl.selectors.binary())
        if chunk.name != FRAME_NAME:  # a file's result may be written as CSV
            rows = rows.select(~pl.selectors.nested())
        parents = {c.name.partition(".")[0] for c in mapping.columns.values() if "." in c.name}
        names = mapping.list_own_columns([name for name in rows.columns if name not in parents])
        return rows.select(pl.selectors.by_name([n for n in names if n not in REPORTS]))
    sources = {n.removeprefix("properties."): n for n in mapping.list_own_columns(table.columns)}
    return pl.DataFrame(
        _convert_text(table[source]).alias(name)
        for name, source in sources.items()
        if name not in REPORTS
    )


def _convert_text(cells: pl.Series) -> pl.Series:
    if not cells.count():
        return pl.Series(dtype=pl.Null).clear(len(cells))
    is_code = cells.dtype == pl.String and cells.str.contains(r"^0\d|^\d{19}").any()
    return cells if is_code else infer_dtype(cells)
