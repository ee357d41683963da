"""Errors for missing columns. A column is suggested only if its values fit the field."""

import shlex
from collections.abc import Sequence

import polars as pl

from seaken.tabular.cells import to_text
from seaken.tabular.chunks import UnsupportedFileError
from seaken.tabular.read import format_column_names
from seaken.tabular.text_decoding import ENCODING_HINT

_VALUE_PATTERNS = {
    "mmsi": r"^[2-7]\d{8}(?:\.0+)?$",
    "time": r"^(?:1\d{9}(?:\d{3}){0,3}(?:\.\d+)?$|20\d{12}$|20\d{6}[T_ ]\d"
    r"|\d{1,4}[-/.年]\w{1,3}[-/.月]\d|.*\d{4}.*\d:\d\d)",
}
_DEGREES = r"^-?\d{1,3}(?:[.,]\d{3}|°)"
_SAMPLE_ROWS = 200


def format_column_option(target: str, source: str) -> str:
    """Return the `--column` option that maps `source` to `target`, quoted for a shell."""
    return "--column " + shlex.quote(f"{target}={format_column_names([source], max_length=200)}")


def suggest_column(field: str, unused: pl.DataFrame) -> str | None:
    """Return the first column of `unused` in which most values look like `field`, if any."""
    if field not in _VALUE_PATTERNS:
        return None
    for column in unused.head(_SAMPLE_ROWS).select(~pl.selectors.binary()):
        text = to_text(column)
        if 2 * text.str.contains(_VALUE_PATTERNS[field]).sum() > text.count():
            return column.name
    return None


def count_coordinate_columns(unused: pl.DataFrame) -> int:
    """Return the number of columns in `unused` whose values look like degrees."""
    columns = map(to_text, unused.head(_SAMPLE_ROWS).select(~pl.selectors.binary()))
    return sum(2 * text.str.contains(_DEGREES).sum() > text.count() for text in columns)


def build_missing_column_error(
    file_name: str, names: Sequence[str], missing: Sequence[str], unused: pl.DataFrame
) -> UnsupportedFileError:
    """Return the error for a table with the header `names` that lacks the fields `missing`."""
    has_header = not names or any(n != f"column_{i}" for i, n in enumerate(names, 1))
    placeholder = "COLUMN" if has_header else "N"
    sources = [suggest_column(field, unused) or placeholder for field in missing]
    if not has_header:
        sources = [source.removeprefix("column_") for source in sources]
    options = " ".join(map(format_column_option, missing, sources, strict=True))
    if not has_header and len(names) > 1:
        return UnsupportedFileError(
            f"{file_name}: no header. Name the columns by position, where --column mmsi=1 would be "
            f"the first of the {len(names)}: {options}"
        )
    remedy = f"Name {'them' if len(missing) > 1 else 'it'} with {options}"
    if any("\ufffd" in name for name in names):
        remedy = ENCODING_HINT
    return UnsupportedFileError(
        f"{file_name}: no {missing[0]} column among: {format_column_names(names)}. {remedy}"
    )
