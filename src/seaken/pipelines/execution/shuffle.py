"""Reading AIS on Dask workers, and regrouping its reports by MMSI among them.

Reports stay on the workers as Parquet bytes, which Dask can measure and spill to disk.
"""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from seaken.ais.identifiers import add_vessel_ids
from seaken.ais.identity import DISTRESS_BEACON
from seaken.ais.read import read_members
from seaken.ais.repeated_hour import find_folds
from seaken.ais.schema import OTHERS, Batch, merge_vessels, merge_voyage_history
from seaken.ais.tables.columns import AisColumnMatcher
from seaken.ais.tables.reader import TableReader
from seaken.pipelines.execution import mmsi_partitioning
from seaken.pipelines.execution.cluster import OpaqueTask, connect_scheduler, iter_results
from seaken.pipelines.io.ais_options import AisInput, AisOptions, AisSource
from seaken.pipelines.io.ais_reader import AisReader, list_sources
from seaken.pipelines.io.report_filter import ReportFilter
from seaken.store.marker import is_store
from seaken.store.read import open_for_reading, read_positions, read_static_data, read_vessel_ids
from seaken.store.silver.base import split_query_by_extents
from seaken.store.silver.tables import REPORTS, Query
from seaken.store.store import Store
from seaken.tabular.decompression import open_members, walk_files
from seaken.tabular.text_decoding import DEFAULT_ENCODING, parse_encoding

READ_BYTES = 128 << 20
"""The size of the files that one task reads, unless a single file is larger."""
READ_ROWS = 4_000_000
"""The approximate number of a store's reports that one task reads."""
ROW_GROUP_SIZE = 20_000


class _FileRead(NamedTuple):
    paths: list[Path]
    options: AisOptions
    folds: dict[str, int]


class _StoreRead(NamedTuple):
    store: Store
    query: Query
    vessel_ids: pl.DataFrame


type _Read = _FileRead | _StoreRead


class _Summary(NamedTuple):
    """What the client needs of one read."""

    batch: Batch
    """Its counts, merged static data and distress beacons."""
    report_counts: pl.DataFrame
    """The `count` of each `mmsi`."""


def plan_reads(ais: AisInput, options: AisOptions) -> list[_Read]:
    """Split one store or some files into tasks. Return none for input that workers cannot read."""
    sources, selection = list_sources(ais), ReportFilter.from_options(options)
    names = [s for s in sources if isinstance(s, str | os.PathLike) and os.fspath(s) != "-"]
    if selection.ship_types or len(names) < len(sources):
        return []
    if any(map(is_store, names)):
        return _plan_store_reads(open_for_reading(names[0]), selection) if len(names) == 1 else []
    paths = [Path(name).absolute() for name in names]
    if not all(path.is_file() or path.is_dir() for path in paths):
        return []
    files = [file for path in paths for file in (walk_files(path) if path.is_dir() else [path])]
    encoding = options.get("encoding", DEFAULT_ENCODING)
    folds = find_folds(paths, options.get("timezone", "UTC"), options.get("columns"), encoding)
    groups: list[list[Path]] = []
    size = READ_BYTES
    for file in files:
        if size >= READ_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += file.stat().st_size
    if len(groups) > 1 and size < READ_BYTES // 16:  # it may hold no AIS, as a README does not
        groups[-2].extend(groups.pop())
    return [_FileRead(group, options, folds) for group in groups]


def _plan_store_reads(store: Store, selection: ReportFilter) -> list[_Read]:
    allowed = {"mmsi": selection.mmsi} if selection.mmsi else {}
    query = Query(selection.start, selection.end, selection.box, allowed)
    vessel_ids = read_vessel_ids(store)
    subqueries = split_query_by_extents(store.silver, REPORTS, query, READ_ROWS)
    return [_StoreRead(store, subquery, vessel_ids) for subquery in subqueries]


@contextmanager
def shuffle_reports(
    reader: AisReader, reads: list[_Read], scheduler: str
) -> Iterator[tuple[pl.DataFrame, Callable[[Callable[[pl.DataFrame], Any]], Iterator[Any]]]]:
    """Run `reads`, and complete `reader`. Yield the distress beacons and a `PartitionMap`."""
    with connect_scheduler(scheduler) as client:
        pieces = [client.submit(OpaqueTask(_run_read, read), pure=False) for read in reads]
        summaries: list[_Summary] = client.gather(client.map(itemgetter(0), pieces))
        total = Batch.join(summary.batch for summary in summaries)
        counts = pl.concat(summary.report_counts for summary in summaries)
        counts = counts.group_by("mmsi").sum().sort("mmsi")
        _complete_reader(reader, reads, total, counts["mmsi"])
        partition = pl.col("count").cum_sum() // mmsi_partitioning.PARTITION_ROWS
        ranges = counts.group_by(partition, maintain_order=True).agg(
            low=pl.min("mmsi"), high=pl.max("mmsi")
        )

        def map_partitions(function: Callable[[pl.DataFrame], Any]) -> Iterator[Any]:
            def submit_partition(bounds: tuple[int, int]) -> Any:
                slices = client.map(OpaqueTask(_slice_piece, bounds), pieces, pure=False)
                return client.submit(OpaqueTask(_apply_to_slices, function), *slices, pure=False)

            return iter_results(client, map(submit_partition, ranges.select("low", "high").rows()))

        yield total.others, map_partitions


def _complete_reader(reader: AisReader, reads: list[_Read], total: Batch, mmsis: pl.Series) -> None:
    """Set the counts and static data, as iterating `reader` would."""
    first, last, vessels, history = reads[0], reads[-1], total.vessels, total.voyage_history
    if isinstance(first, _StoreRead) and isinstance(last, _StoreRead):
        query = replace(first.query, end=last.query.end)
        vessels = history = read_static_data(first.store.silver, Query(query.start, query.end))
        keeps_all = query == Query()
    else:
        keeps_all = (
            isinstance(first, _FileRead) and ReportFilter.from_options(first.options).keeps_all
        )
    is_kept = pl.lit(keeps_all) | pl.col("mmsi").is_in(mmsis.implode())
    reader.counts = total.counts
    reader.vessels = merge_vessels([vessels]).filter(is_kept)
    reader.voyage_history = merge_voyage_history([history]).filter(is_kept)


class _PieceReader(AisReader):
    """Reads one task's part of an input, which alone need not be usable."""

    def __init__(self, read: _Read) -> None:
        super().__init__("", **(read.options if isinstance(read, _FileRead) else {}))
        self._read = read

    def batches(self) -> Iterator[Batch]:
        return self._read_filtered_batches()

    def _find_folds(self) -> dict[str, int]:
        return self._read.folds if isinstance(self._read, _FileRead) else {}

    def _read_source(self, source: AisSource, folds: dict[str, int]) -> Iterator[Batch]:
        if isinstance(self._read, _StoreRead):
            for batch in read_positions(self._read.store.silver, self._read.query):
                yield replace(batch, reports=add_vessel_ids(batch.reports, self._read.vessel_ids))
            return
        matcher = AisColumnMatcher.from_columns(self._options.get("columns"))
        table_reader = TableReader(matcher, self._options.get("timezone", "UTC"), False)
        members = chain.from_iterable(map(open_members, self._read.paths))
        for batch in read_members(members, table_reader, parse_encoding(self._encoding), folds):
            yield replace(batch, reports=add_vessel_ids(batch.reports, batch.vessels))


def _run_read(read: _Read) -> tuple[_Summary, list[bytes]]:
    """Return the summary of `read`, and its reports as runs sorted by MMSI."""
    reader, beacons, runs = _PieceReader(read), [OTHERS.to_frame()], []
    counts = [pl.DataFrame(schema={"mmsi": pl.Int64, "count": pl.Int64})]
    for batch in reader.batches():
        beacons.append(batch.others.filter(kind=DISTRESS_BEACON))
        reports = reader.keep(batch.reports, pl.col("time").is_not_null(), "no time")
        if reports.height:
            runs.append(_encode_rows(reports.sort("mmsi", maintain_order=True)))
            counts.append(reports["mmsi"].value_counts().cast(pl.Int64))
    summary = Batch(
        vessels=reader.vessels,
        others=pl.concat(beacons),
        counts=reader.counts,
        voyage_history=reader.voyage_history,
    )
    return _Summary(summary, pl.concat(counts).group_by("mmsi").sum()), runs


def _slice_piece(bounds: tuple[int, int], piece: tuple[_Summary, list[bytes]]) -> bytes | None:
    in_range = pl.col("mmsi").is_between(*bounds)
    frames = [pl.scan_parquet(run).filter(in_range).collect() for run in piece[1]]
    return _encode_rows(_concat_rows(frames)) if frames else None


def _apply_to_slices(function: Callable[[pl.DataFrame], Any], *slices: bytes | None) -> Any:
    return function(_concat_rows(pl.read_parquet(data) for data in slices if data))


def _concat_rows(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal")  # only some frames may have `vessel_id`


def _encode_rows(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.write_parquet(buffer, compression="lz4", row_group_size=ROW_GROUP_SIZE)
    return buffer.getvalue()
