"""Conversion of table chunks to batches. Every row is either kept or rejected with a reason."""

import logging
from collections import Counter
from functools import partial

import polars as pl

from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS, STATIC_DATA, Counts
from seaken.ais.schema import OTHERS, REJECTED, REPORTS, Batch, conform_to_schema
from seaken.ais.tables.aisstream import flatten_messages
from seaken.ais.tables.columns import AisColumnMatcher, ColumnMapping
from seaken.ais.tables.fields import contains_message_types, convert_units, parse_fields
from seaken.ais.tables.layouts import SEAKEN_LAYOUT
from seaken.ais.tables.longitudes import LongitudeNormalizer
from seaken.ais.tables.own_columns import extract_own_columns
from seaken.ais.tables.row_classification import (
    FIRST_REJECTED,
    REPORT,
    ROW_CLASSES,
    STATIC_ONLY,
    classify_rows,
)
from seaken.ais.tables.static_data import STATIC_FIELDS, extract_vessels
from seaken.ais.tables.timestamps import RowTimeReader, get_timestamp_cells
from seaken.ais.tables.units import UnitResolver
from seaken.ais.tables.vessel_ids import VesselIdentifier
from seaken.errors import SeakenError
from seaken.tabular.cells import is_blank, to_text
from seaken.tabular.chunks import Chunk, ParsedChunk
from seaken.tabular.delimited import TRUNCATION_MARKER
from seaken.tabular.read import format_column_names

log = logging.getLogger(__name__)

_VALIDATED_FIELDS = ("mmsi", "lat", "lon", "sog", "cog", "heading", "status")
_STAND_IN_NOTICE = (
    "vessels have no MMSI. Results give their identifier as vessel_id, and a negative stand-in as "
    "mmsi. If a column does hold MMSIs, name it with --column mmsi=COLUMN"
)


class TableReader:
    """Stateful reader for the chunks of one source, which must arrive in order."""

    def __init__(self, matcher: AisColumnMatcher, timezone: str, keep_rejected: bool) -> None:
        self.matcher, self.timezone, self.keep_rejected = matcher, timezone, keep_rejected
        self._times = RowTimeReader(timezone, matcher.day_first)
        self._source_name = ""
        self._warned: set[str] = set()
        self._has_values: dict[str, bool] = {}
        """For each recognized column, whether it has yielded a value."""

    def read_chunk(self, chunk: Chunk) -> Batch:
        try:
            return self._build_batch(chunk)
        except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError) as error:
            cause = str(error).partition("\n")[0]
            raise SeakenError(
                f"{chunk.name}: a column is not text, numbers or times ({cause})"
            ) from None

    def log_empty_columns(self) -> None:
        """Name the columns that were recognized, but yielded no value in any chunk."""
        if names := [name for name, has_values in self._has_values.items() if not has_values]:
            self._warn_once(f"no usable value in these columns: {format_column_names(names)}")

    def _start_file(self, chunk: Chunk, mapping: ColumnMapping) -> None:
        self._source_name = chunk.name
        self._times.start_file(chunk, mapping)
        self._units = UnitResolver(chunk.name, self._warn_once)
        self._identifier, self._longitudes = VesselIdentifier(), LongitudeNormalizer()
        self._type_field: str | None = None

    def _build_batch(self, chunk: Chunk) -> Batch:
        parsed = flatten_messages(chunk.format.parse_chunk(chunk, self.matcher))
        mapping = self.matcher.map_columns(chunk.name, parsed)
        if not chunk.row_count:
            return Batch()
        if not chunk.is_continuation or not self._source_name:
            self._start_file(chunk, mapping)
        mapping = self._resolve_type_column(mapping, parsed.table)
        cells = pl.DataFrame({f: parsed.table[c.name] for f, c in mapping.columns.items()})
        rows = self._parse_rows(chunk, parsed, cells, mapping)

        batch = Batch(counts=Counts(read=rows.height))
        ships = rows
        if rows["row_class"].max():
            ships = rows.filter(pl.col("row_class") <= STATIC_ONLY)
            batch.others = _build_others(rows)
            self._warn_of_invalid_position(rows)
            self._record_rejected(batch, rows["row_class"], chunk, parsed)
        day_first = self._times.parser.day_first
        batch.vessels = extract_vessels(
            ships,
            self._units.scales,
            partial(self._units.resolve_draught_scale, mapping=mapping),
            mapping.layout.day_first if day_first is None else day_first,
            mapping.layout is SEAKEN_LAYOUT,
        )
        reports = ships.filter(row_class=REPORT) if ships["row_class"].max() else ships
        batch.reports = _build_reports(reports)
        if self.matcher.keep_columns:
            own_columns = extract_own_columns(chunk, parsed.table, mapping)
            if own_columns.width:
                batch.reports = batch.reports.hstack(
                    own_columns.filter(rows["row_class"] == REPORT)
                )
        batch.counts.kept = +Counter(
            {
                SHIP_REPORTS: batch.reports.height,
                STATIC_DATA: ships.height - batch.reports.height,
                NOT_SHIPS: batch.others.height,
            }
        )
        self._record_values(batch, mapping)
        return batch

    def _resolve_type_column(self, mapping: ColumnMapping, table: pl.DataFrame) -> ColumnMapping:
        """Map a column named `type` to the message type or the ship type, if that has no other."""
        columns = dict(mapping.columns)
        if column := columns.pop("type", None):
            if not self._type_field and table[column.name].count():
                can_be_message = "message_type" not in columns and not mapping.static_only
                is_message = can_be_message and contains_message_types(table[column.name])
                self._type_field = "message_type" if is_message else "ship_type"
            columns.setdefault(self._type_field or "ship_type", column)
        return mapping._replace(columns=columns)

    def _parse_rows(
        self, chunk: Chunk, parsed: ParsedChunk, cells: pl.DataFrame, mapping: ColumnMapping
    ) -> pl.DataFrame:
        """Return the report fields in canonical units, `row_class`, and the static cells."""
        has_identifiers = "mmsi" in cells.columns or "vessel_id" in cells.columns
        identifiers = (
            self._identifier.parse_identifiers(cells, mapping) if has_identifiers else None
        )
        timestamps = get_timestamp_cells(cells)
        mmsi = None if identifiers is None else identifiers["mmsi"]
        times = self._times.parse_times(timestamps, chunk, mmsi)
        times = self._times.complete_times(times, cells, parsed.table, mapping)
        fields = pl.DataFrame([times.alias("time"), *parse_fields(cells)])
        if identifiers is None:
            identifiers = self._identifier.infer_identifiers(chunk, parsed.table, fields, mapping)
        if "vessel_id" in identifiers.columns and mapping.layout is not SEAKEN_LAYOUT:
            self._warn_once(_STAND_IN_NOTICE)
        fields = fields.hstack(identifiers)
        for name in cells.columns:
            if name in _VALIDATED_FIELDS:
                self._find_unparsed(name, cells[name], fields[name], parsed)
        is_static_data = _find_static_rows(cells, fields)
        fields = self._units.resolve_report_units(fields, mapping)
        rows = convert_units(fields, self._units.scales, mapping.layout)
        rows = self._longitudes.wrap_longitudes(rows)
        self._warn_of_conventions(times, mapping)
        has_invalid_time = self._find_unparsed("time", timestamps, times, parsed)
        rows = classify_rows(rows, has_invalid_time, is_static_data, mapping)
        if parsed.row_errors:
            row_classes = rows["row_class"].scatter(list(parsed.row_errors), FIRST_REJECTED)
            rows = rows.with_columns(row_classes)
        return rows.hstack([cells[n] for n in (*STATIC_FIELDS, "aton_name") if n in cells.columns])

    def _record_values(self, batch: Batch, mapping: ColumnMapping) -> None:
        is_checked = mapping.layout is not SEAKEN_LAYOUT and not batch.reports.is_empty()
        for name, column in mapping.columns.items():
            tables = [t for t in (batch.reports, batch.vessels, batch.others) if name in t.columns]
            if any(table[name].count() for table in tables):
                self._has_values[column.name] = True
            elif tables and is_checked and name not in ("vessel_id", "transceiver"):
                self._has_values.setdefault(column.name, False)

    def _warn_of_conventions(self, times: pl.Series, mapping: ColumnMapping) -> None:
        if "sog" not in mapping.columns and not mapping.static_only:
            self._warn_once("no speed column found. If present, name it with --column sog=COLUMN")
        if self._longitudes.is_0_to_360:
            self._warn_once("longitudes are read as running from 0 to 360")
        is_utc = self._times.parser.timezone == "UTC"
        if "time" not in mapping.columns:
            if times.count() and times.dt.truncate("1d").equals(times):
                self._warn_once("the dates have no time of day. Name it with --column time=COLUMN")
        elif "local" in mapping.columns["time"].name.lower() and is_utc:
            self._warn_once("local times without a zone are read as UTC. Specify --timezone")

    def _warn_of_invalid_position(self, rows: pl.DataFrame) -> None:
        """Log the first out-of-range position, other than the AIS sentinels (91, 181)."""
        if {"lat", "lon"} <= set(rows.columns):
            lat, lon = pl.col("lat"), pl.col("lon")
            invalid = rows.select(lat, lon).filter((lat.abs() > 91) | (lon.abs() > 181))
            for row in invalid.fill_nan(None).drop_nulls().head(1).rows():
                self._warn_once(f"lat {row[0]:.10g}, lon {row[1]:.10g} is out of range", "position")

    def _find_unparsed(
        self, name: str, cells: pl.Series, values: pl.Series, parsed: ParsedChunk
    ) -> pl.Expr:
        """Return a mask of the non-blank cells that parsed to null, and log the first one."""
        if values.null_count() == cells.null_count():
            return pl.lit(False)
        unparsed = (values.is_null() & ~is_blank(cells)).scatter(list(parsed.row_errors), False)
        if unparsed.any():
            self._warn_once(f"cannot read {str(cells.filter(unparsed)[0])[:60]!r} as {name}", name)
        return pl.lit(unparsed)

    def _warn_once(self, text: str, key: str = "") -> None:
        """Log `text` once per source, deduplicated by `key` if given."""
        if (key or text) not in self._warned:
            self._warned.add(key or text)
            log.warning("%s: %s", self._source_name, text)

    def _record_rejected(
        self, batch: Batch, classes: pl.Series, chunk: Chunk, parsed: ParsedChunk
    ) -> None:
        rows = (classes >= FIRST_REJECTED).arg_true()
        if rows.is_empty():
            return
        reasons = pl.Series("reason", ROW_CLASSES).gather(classes.gather(rows))
        has_text = pl.all().cast(pl.String).str.contains(r"\S")
        cells = parsed.table[rows].select(~pl.selectors.binary())
        empty = cells.select(~pl.any_horizontal(has_text.fill_null(False))).to_series()
        reasons = reasons.set(empty, "empty row")
        if errors := parsed.row_errors:
            reasons = rows.replace_strict(errors, default=reasons, return_dtype=pl.String)
        batch.counts.rejected = Counter(dict(reasons.value_counts().iter_rows()))
        if self.keep_rejected:
            lines = {"line": rows + chunk.first_line, "reason": reasons}
            text = chunk.read_lines().gather(rows).str.strip_suffix(TRUNCATION_MARKER)
            batch.rejected = conform_to_schema(pl.DataFrame(lines | {"text": text}), REJECTED)


def _find_static_rows(cells: pl.DataFrame, fields: pl.DataFrame) -> pl.Expr:
    """Return a mask of the rows that have static data and blank position cells."""
    static = [name for name in STATIC_FIELDS if name in cells.columns]
    if not static or "lat" not in fields.columns or not fields["lat"].has_nulls():
        return pl.lit(False)
    rows = fields["lat"].is_null().arg_true()
    position = [name for name in ("lat", "lon", "geometry", "sog", "cog") if name in cells.columns]
    blank = pl.DataFrame(map(is_blank, cells.select(*static, *position)[rows]))
    is_static = blank.select(pl.all_horizontal(position) & ~pl.all_horizontal(static)).to_series()
    return pl.lit(fields["lat"].is_null().scatter(rows, is_static))


def _build_reports(rows: pl.DataFrame) -> pl.DataFrame:
    reports = conform_to_schema(rows.rename({"sender": "transceiver"}, strict=False), REPORTS)
    class_b = pl.col("transceiver").eq_missing("B")  # class B has no status: 15 is a placeholder
    return reports.with_columns(
        pl.col("repeated", "own_ship").fill_null(False),
        status=pl.when(~class_b | (pl.col("status") != 15)).then("status"),
    )


def _build_others(rows: pl.DataFrame) -> pl.DataFrame:
    others = rows.filter(pl.col("row_class").is_between(STATIC_ONLY, FIRST_REJECTED, closed="none"))
    if others.is_empty():
        return OTHERS.to_frame()
    names = [to_text(others[name]) for name in ("aton_name", "name") if name in others.columns]
    others = others.with_columns(kind="sender", name=pl.coalesce(*names, None))
    return conform_to_schema(others, OTHERS)
