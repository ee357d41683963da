"""Extraction of vessels' static and voyage data from table rows."""

from collections.abc import Callable, Mapping

import polars as pl

from seaken.ais.schema import VESSELS, conform_to_schema
from seaken.ais.tables.eta import ETA_FIELDS, parse_etas
from seaken.ais.tables.labels import parse_ship_type_label
from seaken.tabular.cells import NULL_TOKENS, strip_thousands_separators, to_numbers

_TEXT_FIELDS = ("name", "call_sign", "destination")
_PLACEHOLDERS = [*NULL_TOKENS, "unknown", "undefined"]
_SIDES = {"length_m": ("to_bow", "to_stern"), "width_m": ("to_port", "to_starboard")}
_DIMENSIONS = (*_SIDES, "draught_m", *_SIDES["length_m"], *_SIDES["width_m"])
STATIC_FIELDS = (*_TEXT_FIELDS, *_DIMENSIONS, "imo", "ship_type", "eta", *ETA_FIELDS)
_VOYAGE_FIELDS = ("draught_m", "destination")

MAX_DRAUGHT_M = 25.5
"""The largest draught that AIS can carry."""


def map_unique_values(
    cells: pl.Series, parse: Callable[[str], object], dtype: type[pl.DataType]
) -> pl.Series:
    """Apply `parse` once to each distinct value of `cells`, cast to text."""
    text = cells.cast(pl.String)
    values = text.drop_nulls().unique()
    results = pl.Series([parse(value) for value in values], dtype=dtype)
    return text.replace_strict(values, results, default=None, return_dtype=dtype)


def extract_vessels(
    rows: pl.DataFrame,
    scales: Mapping[str, float],
    resolve_draught_scale: Callable[[pl.Series], float],
    day_first: bool | None,
    verbatim: bool,
) -> pl.DataFrame:
    """Build the vessels table from rows with `mmsi`, `time` and unparsed static fields.

    Args:
        resolve_draught_scale: Returns the factor to metres, given the draughts.
        day_first: The order of the table's dates, if known.
        verbatim: Whether to keep placeholders such as `Unknown`.
    """
    raw = [name for name in (*STATIC_FIELDS, "vessel_id") if name in rows.columns]
    if not raw or rows.is_empty():
        return VESSELS.to_frame()
    indices = pl.concat([_select_representative_rows(rows, raw), _select_voyage_changes(rows)])
    rows = rows.select("mmsi", "time", *raw)[indices.unique().sort()]
    if rows.schema.get("length_m") == pl.String:
        rows = rows.with_columns(_remove_thousands_separator(rows["length_m"]))
    rows = rows.with_columns(to_numbers(rows[name], "m") for name in raw if name in _DIMENSIONS)
    if "draught_m" in raw:
        scales = {**scales, "draught_m": resolve_draught_scale(rows["draught_m"].fill_nan(None))}
    clean: dict[str, pl.Expr | pl.Series] = {}
    for name in raw:
        if name in _DIMENSIONS:
            scaled = pl.col(name).fill_nan(None) * scales.get(name, 1)
            if name == "draught_m":
                scaled = pl.when(scaled.round(3) <= MAX_DRAUGHT_M).then(scaled)
            clean[name] = _keep_positive(scaled.round(3))
        elif name in _TEXT_FIELDS:
            text = pl.col(name).cast(pl.String).str.strip_chars()
            clean[name] = _clean_text(text, [""] if verbatim else _PLACEHOLDERS)
    if "imo" in raw:
        digits = pl.lit(strip_thousands_separators(rows["imo"].cast(pl.String).str.strip_chars()))
        digits = digits.str.extract(r"(?i)^(?:imo)?\s*(\d{1,10})(?:[.,]0+)?$")
        clean["imo"] = _keep_positive(digits.cast(pl.Int64, strict=False))
    if "ship_type" in raw:
        clean["ship_type"] = map_unique_values(rows["ship_type"], parse_ship_type_label, pl.Int16)
    if "eta" in raw or "eta_month" in raw:
        clean["eta"] = parse_etas(rows, day_first)
    sums = {
        dimension: pl.coalesce(f"^{dimension}$", _keep_positive(pl.sum_horizontal(sides)))
        for dimension, sides in _SIDES.items()
        if set(sides) <= set(raw)
    }
    vessels = conform_to_schema(rows.with_columns(**clean).with_columns(**sums), VESSELS)
    return vessels.filter(pl.any_horizontal(pl.exclude("mmsi", "time").is_not_null()))


def _select_representative_rows(rows: pl.DataFrame, raw: list[str]) -> pl.Series:
    """Return the indices of the first and last row for each MMSI and pattern of null cells."""
    key = pl.col("mmsi")
    for name in raw:  # a stand-in has 43 bits, which leaves one for each field
        if 0 < rows[name].null_count() < rows.height:
            key = key * 2 + pl.col(name).is_null()
    ends = (
        rows.lazy()
        .select(key.alias("key").rle())
        .unnest("key")
        .with_columns(end=pl.col("len").cum_sum())
        .group_by("value")
        .agg(first=(pl.col("end") - pl.col("len")).min(), last=pl.col("end").max() - 1)
        .select(pl.col("first").append(pl.col("last")))
    )
    return ends.collect(engine="in-memory").to_series()


def _select_voyage_changes(rows: pl.DataFrame) -> pl.Series:
    """Return the indices of the rows on each side of a change of draught or destination."""
    names = [name for name in _VOYAGE_FIELDS if name in rows.columns]
    if not names:
        return pl.Series(dtype=pl.get_index_type())
    voyage, key = pl.col("voyage"), pl.col("mmsi", "voyage")
    voyages = (
        rows.lazy()
        .with_row_index()
        .filter(pl.any_horizontal(pl.col(names).is_not_null()))
        .select("index", "mmsi", "time", voyage=pl.sum_horizontal(pl.col(names).hash() // 2))
        .collect(engine="in-memory")
    )
    changing = voyages.group_by("mmsi").agg(changes=voyage.min() != voyage.max()).filter("changes")
    is_boundary = pl.any_horizontal(key.ne_missing(key.shift(step)) for step in (1, -1))
    voyages = voyages.filter(pl.col("mmsi").is_in(changing["mmsi"].implode()))
    return voyages.sort("mmsi", "time", maintain_order=True).filter(is_boundary)["index"]


def _remove_thousands_separator(lengths: pl.Series) -> pl.Series:
    """Parse `1,nnn` (feet) as thousands, unless other lengths have a decimal comma."""
    ungrouped = lengths.str.replace(r"^\s*1,(\d{3})\b", "1${1}")
    return lengths if ungrouped.str.contains(",", literal=True).any() else ungrouped


def _keep_positive(number: pl.Expr) -> pl.Expr:
    return pl.when(number > 0).then(number)


def _clean_text(text: pl.Expr, placeholders: list[str]) -> pl.Expr:
    normalized = (
        text.str.normalize("NFC").str.replace_all(r"[\x00-\x1f\xa0]", " ").str.strip_chars_end("@ ")
    )
    return pl.when(~normalized.str.to_lowercase().is_in(placeholders)).then(normalized)
