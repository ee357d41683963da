"""Parsing of column names, numbers, booleans and text in the formats that spreadsheets write."""

import re
from functools import lru_cache

import polars as pl

NULL_TOKENS = ["", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"]
"""Lowercase cell values that mean null."""

_FORMULA_PREFIX = r"[=+\-@\t\r]"
_GROUPED_NUMBER_PATTERN = r"^\d{1,3}(?:[\s,.'\u2019]\d{3}){2,}(?:[.,]0{1,2})?$"
ROUNDED_NUMBER_PATTERN = r"^\d(?:(?:[.,]\d{1,7})?E|[.,]\d{3,7}e)\+\d+$"
"""A number that a spreadsheet rounded, as 2.19E+08. R's 2.19e+08 is exact and does not match."""
_BOOLEAN_TOKENS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Return `name` in lowercase, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def escape_formulas(text: pl.Expr) -> pl.Expr:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return text.str.replace(f"^('*{_FORMULA_PREFIX})", "'${1}")


def unescape_formulas(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'('*{_FORMULA_PREFIX})", "${1}")


def is_blank(cells: pl.Series) -> pl.Series:
    """Return a mask of the cells that are null, NaN or one of `NULL_TOKENS`."""
    if cells.dtype == pl.String:
        return cells.str.strip_chars().str.to_lowercase().is_in(NULL_TOKENS).fill_null(True)
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null()


def to_numbers(cells: pl.Series, unit: str = "") -> pl.Series:
    """Parse floats with either decimal separator; null where parsing fails.

    `unit` is a regular expression for an optional suffix after the number.
    """
    if cells.dtype == pl.Float32:
        cells = cells.cast(pl.String)  # 12.3 rather than 12.300000190734863
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = cells.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    normalized = text.str.normalize("NFKC").str.strip_chars(" \t'\"=°")
    if unit:
        normalized = normalized.str.replace(rf"(?i)\s*(?:{unit})$", "")
    return normalized.str.replace_many([",", "\u2212"], [".", "-"]).cast(pl.Float64, strict=False)


def strip_thousands_separators(text: pl.Series) -> pl.Series:
    """Remove the group separators from integers of at least one million."""
    is_grouped = text.str.contains(_GROUPED_NUMBER_PATTERN)
    if not is_grouped.any():
        return text
    return (
        text.str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"\D", "").zip_with(is_grouped, text)
    )


def to_identifiers(cells: pl.Series) -> pl.Series:
    """Parse integers, including `219 000 001`; null for rounded values such as `2.19E+08`."""
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    if cells.dtype == pl.String:
        cells = strip_thousands_separators(cells.str.strip_chars()).str.replace(
            ROUNDED_NUMBER_PATTERN, ""
        )
    numbers = pl.lit(to_numbers(cells))
    integers = pl.when(numbers == numbers.floor()).then(numbers)
    return pl.select(integers.cast(pl.Int64, strict=False).alias(cells.name)).to_series()


def to_flags(cells: pl.Series) -> pl.Series:
    """Parse booleans from numbers or tokens such as `yes`; null where parsing fails."""
    if cells.dtype == pl.Boolean:
        return cells
    numbers = to_numbers(cells).fill_nan(None)
    if cells.dtype == pl.String:
        tokens = cells.str.strip_chars().str.to_lowercase()
        numbers = numbers.fill_null(tokens.replace_strict(_BOOLEAN_TOKENS, default=None))
    return numbers != 0


def infer_dtype(cells: pl.Series) -> pl.Series:
    """Convert text to booleans, integers or floats if every cell that is not blank is one."""
    if cells.dtype != pl.String:
        return cells
    text = cells.str.strip_chars().set(is_blank(cells), None)
    if not text.count() or text.str.contains(ROUNDED_NUMBER_PATTERN).any():
        return text
    if text.str.contains(r"(?i)^(?:true|false)$").all():
        return to_flags(text)
    integers = strip_thousands_separators(text).cast(pl.Int64, strict=False)
    for numbers in (integers, to_numbers(text)):
        if numbers.null_count() == text.null_count():
            return numbers
    return text


def to_text(cells: pl.Series) -> pl.Series:
    """Return trimmed strings, null where empty. Integer-valued floats lose the `.0` suffix."""
    text = cells.cast(pl.String)
    if cells.dtype.is_float():
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return text.str.strip_chars().replace("", None)
