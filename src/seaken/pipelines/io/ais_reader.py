"""The entry point for AIS input: reads, filters and counts files, stores and frames."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import TypeGuard, Unpack

import polars as pl

from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS, Counts
from seaken.ais.identifiers import add_vessel_ids
from seaken.ais.read import read_source
from seaken.ais.repeated_hour import find_folds
from seaken.ais.schema import VESSELS, VOYAGE_HISTORY, Batch, merge_vessels, merge_voyage_history
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.io.ais_options import AisInput, AisOptions, AisSource
from seaken.pipelines.io.report_filter import ReportFilter, check_ship_types
from seaken.store.marker import is_store
from seaken.tabular.text_decoding import DEFAULT_ENCODING

log = logging.getLogger(__name__)

_MAX_UNMERGED_VESSEL_ROWS = 500_000


def read_ais(ais: AisInput, **options: Unpack[AisOptions]) -> Batch:
    """Read AIS into memory.

    Args:
        ais: A file, directory, store, frame or `-` (standard input), or a sequence of them.
        **options: Report filters and parsing options; see `AisOptions`.

    Returns:
        A batch with `.reports`, `.vessels` (one row per vessel), `.others`, `.voyage_history`
        and `.counts`. The reports of a frame keep its columns that are not AIS fields.
    """
    reader = AisReader(ais, keep_columns=is_single_frame(ais), **options)
    merged = Batch.join(reader)
    return Batch(
        merged.reports,
        reader.vessels,
        merged.others,
        counts=reader.counts,
        voyage_history=reader.voyage_history,
    )


def list_sources(ais: AisInput) -> list[AisSource]:
    return list(ais) if isinstance(ais, Sequence) and not isinstance(ais, str) else [ais]


def is_single_frame(ais: AisInput) -> bool:
    sources = list_sources(ais)
    return len(sources) == 1 and not isinstance(sources[0], str | os.PathLike)


def _is_store_source(source: AisSource) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and is_store(source)


class AisReader:
    """Iterate once for batches, in bounded memory.

    `vessels`, `voyage_history` and `counts` are then complete.

    Args:
        ais: A file, directory, store, frame or `-` (standard input), or a sequence of them.
        keep_columns: Whether the reports keep the input's columns that are not AIS fields.
        **options: Report filters and parsing options; see `AisOptions`.
    """

    def __init__(
        self, ais: AisInput, *, keep_columns: bool = False, **options: Unpack[AisOptions]
    ) -> None:
        self._sources, self._options, self._keep_columns = list_sources(ais), options, keep_columns
        self._encoding = options.get("encoding", DEFAULT_ENCODING)
        self._filter = ReportFilter.from_options(options)
        self.counts = Counts()
        self.vessels, self.voyage_history = VESSELS.to_frame(), VOYAGE_HISTORY.to_frame()

    @property
    def name(self) -> str:
        """The input's name in error messages."""
        names = [str(s) if isinstance(s, str | os.PathLike) else "the frame" for s in self._sources]
        return ", ".join(names[:3]) + ", ..." * (len(names) > 3)

    def __iter__(self) -> Iterator[Batch]:
        yield from self.batches()
        log.info("%s", self.counts)

    def batches(self) -> Iterator[Batch]:
        """Yield the batches without logging `counts`, for callers that reject more rows."""
        batches = self._read_filtered_batches()
        if self._filter.ship_types:
            batches = self._filter_ship_types(batches, self._filter.ship_types)
        has_positions, mmsis = False, set[int]()
        for batch in batches:
            has_positions |= bool(len(batch.reports) or len(batch.others))
            if not self._filter.keeps_all:
                mmsis.update(batch.reports["mmsi"].unique())
            yield batch
        if not self._filter.keeps_all:
            has_reports = pl.col("mmsi").is_in(list(mmsis))
            self.vessels = self.vessels.filter(has_reports)
            self.voyage_history = self.voyage_history.filter(has_reports)
        if not has_positions and self.vessels.is_empty():
            raise self.nothing_usable()

    def nothing_usable(self) -> SeakenError:
        """Return the error for an input that has no usable reports."""
        cause = "no usable ship reports"
        if not self.counts.read and self._filter.keeps_all:
            return SeakenError(f"{self.name}: {cause}: it is empty, or has only a header")
        if self.counts.rejected["no time"]:
            cause = "the reports have no times, and this step needs them"
        return SeakenError(f"{self.name}: {cause}\n{self.counts}")

    def _read_filtered_batches(self) -> Iterator[Batch]:
        predicates = self._filter.build_predicates()
        unmerged: list[pl.DataFrame] = []
        unmerged_row_count = 0
        folds = self._find_folds()
        for source in self._sources:
            for batch in self._read_source(source, folds):
                self.counts.add(batch.counts)
                for reason, predicate in predicates.items():
                    omit = self.keep if reason == "no time" else self._filter_rows
                    batch.reports = omit(batch.reports, predicate, reason, SHIP_REPORTS)
                    batch.others = omit(batch.others, predicate, reason, NOT_SHIPS)
                unmerged.append(batch.vessels)
                unmerged_row_count += len(batch.vessels)
                if unmerged_row_count > _MAX_UNMERGED_VESSEL_ROWS:
                    self._merge_static_data(unmerged)
                    unmerged, unmerged_row_count = [], 0
                yield batch
        self._merge_static_data(unmerged)

    def _merge_static_data(self, frames: list[pl.DataFrame]) -> None:
        self.vessels = merge_vessels([self.vessels, *frames])
        self.voyage_history = merge_voyage_history([self.voyage_history, *frames])

    def _find_folds(self) -> dict[str, int]:
        timezone = self._options.get("timezone", "UTC")
        if timezone == "UTC":
            return {}
        files = [source for source in self._sources if not _is_store_source(source)]
        return find_folds(files, timezone, self._options.get("columns"), self._encoding)

    def _read_source(self, source: AisSource, folds: dict[str, int]) -> Iterator[Batch]:
        """Yield the batches of `source`, with `vessel_id` on reports that have stand-in MMSIs."""
        if _is_store_source(source):
            yield from self._read_store(source)
            return
        for batch in read_source(
            source,
            self._options.get("timezone", "UTC"),
            self._options.get("columns"),
            encoding=self._encoding,
            fold=folds,
            keep_columns=self._keep_columns,
        ):
            batch.reports = add_vessel_ids(batch.reports, batch.vessels)
            yield batch

    def _read_store(self, path: PathLike) -> Iterator[Batch]:
        from seaken.store.read import read_store, read_vessel_ids

        query, vessel_ids = self._filter, None
        for batch in read_store(path, query.start, query.end, query.box, query.mmsi):
            if vessel_ids is None and (batch.reports["mmsi"] < 0).any():
                vessel_ids = read_vessel_ids(path)
            if vessel_ids is not None:
                batch.reports = add_vessel_ids(batch.reports, vessel_ids)
            yield batch

    def _filter_ship_types(self, batches: Iterator[Batch], codes: list[int]) -> Iterator[Batch]:
        """Buffer all reports first, since a vessel's type may follow its last position."""
        from seaken.pipelines.execution.mmsi_partitioning import partition_by_mmsi

        reason = "not of --ship-type"

        def iter_reports() -> Iterator[pl.DataFrame]:
            for batch in batches:
                self.counts.filter_out(reason, len(batch.others), NOT_SHIPS)
                yield batch.reports

        with partition_by_mmsi(iter_reports()) as partitions:
            if self.counts.kept[SHIP_REPORTS]:
                check_ship_types(self.name, self.vessels["ship_type"], codes)
            requested = self.vessels.filter(pl.col("ship_type").is_in(codes))["mmsi"].implode()
            for partition in partitions:
                yield Batch(self._filter_rows(partition, pl.col("mmsi").is_in(requested), reason))

    def _filter_rows(
        self, rows: pl.DataFrame, test: pl.Expr, reason: str, kind: str = SHIP_REPORTS
    ) -> pl.DataFrame:
        """Return the `rows` that satisfy `test`, and count the others as filtered for `reason`."""
        passed = rows.filter(test)
        self.counts.filter_out(reason, len(rows) - len(passed), kind)
        return passed

    def keep(
        self, rows: pl.DataFrame, test: pl.Expr, reason: str, kind: str = SHIP_REPORTS
    ) -> pl.DataFrame:
        """Return the `rows` that satisfy `test`, and count the others as rejected for `reason`."""
        passed = rows.filter(test)
        self.counts.set_aside(reason, len(rows) - len(passed), kind)
        return passed
