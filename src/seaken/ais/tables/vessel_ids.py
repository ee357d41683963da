"""The vessel of each row: by MMSI, by the file's own identifier, or as the file's only vessel."""

import re
from dataclasses import dataclass
from pathlib import PurePath

import polars as pl

from seaken.ais.identifiers import MAX_MMSI, MIN_STAND_IN, compute_stand_in
from seaken.ais.tables.columns import ColumnMapping
from seaken.ais.tables.hints import format_column_option, suggest_column
from seaken.ais.tables.motion import compute_displacement_nm
from seaken.ais.tables.static_data import map_unique_values
from seaken.tabular.cells import (
    ROUNDED_NUMBER_PATTERN,
    is_blank,
    strip_thousands_separators,
    to_identifiers,
    to_text,
)
from seaken.tabular.chunks import Chunk, UnsupportedFileError
from seaken.tabular.read import format_column_names

_IDENTIFIER_NAME = re.compile(r"(?i)(?:.*\.)?(?:u?u?id|vessel|ship|boat)")
_SAMPLE_ROWS = 20_000
_MAX_SPEED_KN = 50
_POSITION_NOISE_NM = 0.05


@dataclass
class VesselIdentifier:
    """Identifies the vessels of one table. The first chunk decides how."""

    _contains_own_ids: bool | None = None
    """Whether the `mmsi` column holds identifiers that are not MMSIs."""
    _inferred_column: str | None = None
    _is_one_vessel: bool = False

    def parse_identifiers(self, cells: pl.DataFrame, mapping: ColumnMapping) -> pl.DataFrame:
        """Return `mmsi`, and `vessel_id` if any row has a stand-in, from those two columns.

        seaken's own results have both columns, and keep their stand-ins.
        """
        if "mmsi" not in cells.columns:
            return _assign_stand_ins(_to_identifier_text(cells["vessel_id"]))
        mmsi = to_identifiers(cells["mmsi"])
        is_valid = mmsi.is_between(1, MAX_MMSI).fill_null(False)
        if is_valid.all() and not self._contains_own_ids:
            self._contains_own_ids = False
            return mmsi.to_frame()
        id_column = mapping.columns.get("vessel_id")
        may_be_result = id_column and id_column.name.removeprefix("properties.") == "vessel_id"
        if self._contains_own_ids is None:
            is_stand_in = mmsi.is_between(MIN_STAND_IN, -1).fill_null(False) & bool(may_be_result)
            is_foreign = ~is_valid & ~is_stand_in & mmsi.ne_missing(0)
            foreign_count = _to_identifier_text(cells["mmsi"].filter(is_foreign)).count()
            self._contains_own_ids = foreign_count > is_valid.sum()
        if self._contains_own_ids:
            return _assign_stand_ins(_to_identifier_text(cells["mmsi"]))
        if id_column:
            own_ids = _assign_stand_ins(_to_identifier_text(cells["vessel_id"]).set(is_valid, None))
            is_stand_in = mmsi.is_between(MIN_STAND_IN, -1) & own_ids["mmsi"].is_not_null()
            if own_ids["mmsi"].count():
                is_kept = is_valid | (is_stand_in.fill_null(False) & bool(may_be_result))
                return own_ids.with_columns(mmsi.zip_with(is_kept, own_ids["mmsi"]))
        return mmsi.set(~is_valid, None).to_frame()

    def infer_identifiers(
        self, chunk: Chunk, table: pl.DataFrame, fields: pl.DataFrame, mapping: ColumnMapping
    ) -> pl.DataFrame:
        """Return `mmsi` and `vessel_id` for a `table` with neither, from the tracks in `fields`."""
        names, row_counts = zip(*chunk.files, strict=True)
        paths = pl.Series(names).repeat_by(pl.Series(row_counts)).explode().drop_nulls()
        if not (self._inferred_column or self._is_one_vessel or mapping.is_one_vessel):
            self._choose_identifier(chunk.name, table, fields.with_columns(path=paths), mapping)
        if self._inferred_column:
            return _assign_stand_ins(_to_identifier_text(table[self._inferred_column]))
        base_names = map_unique_values(paths, lambda path: PurePath(path).name, pl.String)
        return _assign_stand_ins(paths).with_columns(vessel_id=base_names)

    def _choose_identifier(
        self, source_name: str, table: pl.DataFrame, fields: pl.DataFrame, mapping: ColumnMapping
    ) -> None:
        table, fields = table.head(_SAMPLE_ROWS), fields.head(_SAMPLE_ROWS)
        unused = table.select(mapping.list_unused_columns(table.columns))
        unused = unused.select(~pl.selectors.binary())
        remedy = (
            f"Name it with {format_column_option('mmsi', 'COLUMN')}, or another identifier with "
            "--column vessel_id=COLUMN. If each file is one vessel, give --column vessel_id=file"
        )
        if mmsi_column := suggest_column("mmsi", unused):
            remedy = f"Name it with {format_column_option('mmsi', mmsi_column)}"
        else:
            named = [name for name in unused.columns if _IDENTIFIER_NAME.fullmatch(name)]
            named += [
                c.name for f, c in mapping.columns.items() if f in ("imo", "call_sign", "name")
            ]
            self._inferred_column = next(
                (n for n in named if _separates_tracks(table[n], fields)), None
            )
            if self._inferred_column:
                return
            is_one_track = _are_plausible_tracks(fields, fields["path"])
            others = (
                c for c in unused if _separates_tracks(c, fields, must_be_blocks=is_one_track)
            )
            if (column := next((c for c in others if c.n_unique() > 1), None)) is not None:
                remedy = f"Name it with {format_column_option('vessel_id', column.name)}"
                remedy += (
                    ". If each file is one vessel, give --column vessel_id=file" * is_one_track
                )
            elif is_one_track and (not unused.width or {"sog", "cog"} & set(fields.columns)):
                self._is_one_vessel = True
                return
        raise UnsupportedFileError(
            f"{source_name}: no mmsi column among: {format_column_names(table.columns)}. {remedy}"
        )


def _to_identifier_text(cells: pl.Series) -> pl.Series:
    """Return trimmed text, null for a blank cell or a number that a spreadsheet rounded."""
    if cells.dtype.is_float():
        integers = to_identifiers(cells).cast(pl.String)
        return integers.fill_null(to_text(cells))
    text = to_text(cells)
    if cells.dtype.is_integer():
        return text
    text = strip_thousands_separators(text).str.replace(r"^(-?\d+)\.0+$", "$1")
    return text.set(is_blank(text) | text.str.contains(ROUNDED_NUMBER_PATTERN), None)


def _assign_stand_ins(identifiers: pl.Series) -> pl.DataFrame:
    stand_ins = map_unique_values(identifiers, compute_stand_in, pl.Int64)
    return pl.DataFrame({"mmsi": stand_ins, "vessel_id": identifiers})


def _separates_tracks(cells: pl.Series, fields: pl.DataFrame, must_be_blocks: bool = False) -> bool:
    """Return whether equal `cells` form tracks of several rows.

    Args:
        must_be_blocks: Also require labels that never recur in time, unlike a flag or a status.
    """
    labels = _to_identifier_text(cells)
    if 10 * labels.null_count() > len(labels) or 2 * labels.n_unique() > max(len(labels), 2):
        return False
    if must_be_blocks:
        run_count = labels.gather(fields["time"].arg_sort()).rle().len()
        if run_count > labels.n_unique() or labels.str.contains(r"^-?\d{0,3}(?:\.\d+)?$").all():
            return False
    return _are_plausible_tracks(fields, labels)


def _are_plausible_tracks(fields: pl.DataFrame, labels: pl.Series) -> bool:
    """Return whether one vessel could have sailed through the positions of each label."""
    north, east = compute_displacement_nm()
    speed_kn = pl.lit(_MAX_SPEED_KN)
    if "sog" in fields.columns:
        reported_kn = pl.max_horizontal("sog", pl.col("sog").shift(-1))
        speed_kn = (2 * reported_kn + 3).fill_null(speed_kn)
    hours = -pl.col("time").dt.epoch("s").diff(-1) / 3600
    is_jump = (north**2 + east**2).sqrt() > _POSITION_NOISE_NM + speed_kn * hours
    rows = fields.with_columns(label=labels).filter(pl.col("lat").abs() <= 90).sort("label", "time")
    rows = rows.with_columns(pl.col("lat", "lon").shift(-1).name.prefix("next_"))
    jumps = rows.select(is_jump.filter(pl.col("label") == pl.col("label").shift(-1))).to_series()
    return bool(rows["time"].count()) and 20 * jumps.sum() <= len(jumps)
