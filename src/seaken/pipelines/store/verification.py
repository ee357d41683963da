"""Checking a store's three layers for damage."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import polars as pl

from seaken.ais.identity import get_non_ship_kind
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.execution.cluster import map_tasks, split_into_batches
from seaken.pipelines.store.gold_files import check_gold_files
from seaken.store.bronze.feeds import FeedSettings, get_settings_path
from seaken.store.bronze.segments import Segment, SegmentIndex
from seaken.store.bronze.verification import SegmentCheck, check_segments, find_missing_segments
from seaken.store.live.journal import list_journals
from seaken.store.read import open_for_reading
from seaken.store.silver.base import Silver, SilverError, read_in_order
from seaken.store.silver.receipts import Receipt, read_receipts
from seaken.store.silver.tables import ALL_TABLES, OTHERS, REPORTS, VESSELS, Query, Table
from seaken.store.silver.transform import plan_tasks, transform_task
from seaken.store.storage import DiskStorage
from seaken.store.store import Store

MAX_PROBLEMS_SHOWN = 20

_FORMAT_1_COLUMNS = {
    REPORTS.name: ["time", "mmsi", "lat", "lon", "sog", "cog", "heading", "status", "station"],
    OTHERS.name: ["time", "mmsi", "lat", "lon", "station"],
    VESSELS.name: ["mmsi", "name", "imo", "call_sign", "ship_type", "length_m", "width_m"],
}


@dataclass
class Verification:
    problems: list[str] = field(default_factory=list)
    """One message per damaged or missing item, with its remedy. Empty if the store is intact."""
    notes: list[str] = field(default_factory=list)
    """What was checked, and what could not be."""

    def __str__(self) -> str:
        verdict = format_problems(self.problems) if self.problems else "no damage found"
        return "\n".join([*self.notes, verdict])


def format_problems(problems: Sequence[str]) -> str:
    hidden_count = len(problems) - MAX_PROBLEMS_SHOWN
    suffix = [f"and {hidden_count:,} more"] if hidden_count > 0 else []
    return "\n".join([*problems[:MAX_PROBLEMS_SHOWN], *suffix])


def verify_store(
    store: PathLike, *, quick: bool = False, scheduler: str | None = None
) -> Verification:
    """Check the checksum of every file of bronze, silver and gold, and silver against bronze.

    Args:
        store: The store's directory or S3 URL.
        quick: Skips decoding bronze again, which takes as long as ingesting it did.
        scheduler: The address of a Dask scheduler to check bronze on.

    Returns:
        The `problems` found, and `notes` on what was checked. Print it, or use its fields.
    """
    opened, result = open_for_reading(store), Verification()
    silver_errors = [error for table in ALL_TABLES for error in opened.silver.check_table(table)]
    receipts = read_intact_receipts(opened)
    index = opened.bronze.build_index()
    check = check_bronze(opened, index, scheduler)
    missing = describe_missing_segments(opened, index, check.segments, receipts)
    result.problems += [*check.errors, *missing, *_check_feed_settings(opened, check.segments)]
    result.problems += silver_errors
    result.notes.append(f"bronze: {len(index.names):,} segments checked")
    if opened.marker["has_legacy_rows"]:
        result.notes.append(
            "silver: files from format 1 have no checksums. To add them, run: seaken store rebuild"
        )
    if not (quick or result.problems):
        _compare_feeds(opened, index, check.segments, receipts, result)
    else:
        result.notes.append("silver: files checked, rows not compared with bronze")
    gold_note, gold_errors = check_gold_files(opened.storage)
    result.notes.append(gold_note)
    result.problems += gold_errors
    return result


def check_bronze(store: Store, index: SegmentIndex, scheduler: str | None) -> SegmentCheck:
    """Read every segment, on the workers of `scheduler` if given."""
    total = SegmentCheck([], [])
    for check in map_tasks(
        partial(_check_batch, store), split_into_batches(index.names), scheduler
    ):
        total.segments.extend(check.segments)
        total.errors.extend(check.errors)
    return total


def read_intact_receipts(store: Store) -> list[Receipt]:
    """Return the receipts, or none if their table is damaged."""
    try:
        return read_receipts(store.silver)
    except SilverError:
        if store.marker["silver"]:  # the server is unreachable, and its rows are not lost
            raise
        return []


def describe_missing_segments(
    store: Store, index: SegmentIndex, segments: list[Segment], receipts: list[Receipt]
) -> list[str]:
    """Return a message for each missing segment that a receipt or another segment refers to."""
    missing = find_missing_segments(index.names, [*segments, *(r.segment for r in receipts)])
    return [
        f"{store}/bronze/logs/{name}: missing. Restore it from a backup, or ingest {source} again"
        for name, source in missing.items()
    ]


def _check_batch(store: Store, names: Sequence[str]) -> SegmentCheck:
    return check_segments(store.bronze, names)


def _check_feed_settings(store: Store, segments: list[Segment]) -> Iterator[str]:
    for feed in sorted({segment.feed for segment in segments}):
        try:
            store.bronze.feeds.read_settings(feed)
        except SeakenError as error:
            yield str(error)
        if not store.bronze.has_feed(feed):
            yield f"{store}/{get_settings_path(feed)}: missing. Restore it from a backup"


def _compare_feeds(
    store: Store,
    index: SegmentIndex,
    segments: list[Segment],
    receipts: list[Receipt],
    result: Verification,
) -> None:
    """Decode each feed's bronze into a temporary silver, and compare the stored rows with it."""
    from seaken.store.silver.delta import DeltaSilver

    completed = {receipt.segment.name for receipt in receipts}
    unfinished = {segment.feed for _, segment in list_journals(store)}
    unfinished |= {segment.feed for segment in segments if segment.name not in completed}
    for feed in sorted({segment.feed for segment in segments}):
        if feed in unfinished:
            result.notes.append(
                f"silver: the feed {feed!r} has unfinished input, so only its files were checked"
            )
            continue
        settings = store.bronze.feeds.read_settings(feed)
        with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
            expected = DeltaSilver(DiskStorage(Path(directory)))
            for task in plan_tasks(store.bronze, index, (s for s in segments if s.feed == feed)):
                transform_task(
                    store.bronze, expected, replace(settings, has_live_input=False), task
                )
            differences = list(_compare_tables(store, expected, settings))
        if differences and set(store.bronze.build_index().names) != set(index.names):
            result.notes.append(f"silver: the store was written while {feed!r} was compared")
            continue
        result.notes.append(f"silver: the feed {feed!r} compared with bronze")
        result.problems += (f"{store}: {text}. Run: seaken store rebuild" for text in differences)


def _compare_tables(store: Store, expected: Silver, settings: FeedSettings) -> Iterator[str]:
    """Yield the differences. Format 1 decoded fewer rows and columns, and kept beacons as ships."""
    query = Query(allowed_values={"feed": [settings.feed]})
    is_legacy = store.marker["has_legacy_rows"]
    if settings.has_live_input and settings.thin_s:  # which row is first depends on the log
        return
    for table in (REPORTS, OTHERS, VESSELS):
        columns = _FORMAT_1_COLUMNS[table.name] if is_legacy else table.schema.names()
        count_absent = partial(_count_absent_rows, table, query, columns)
        prefix = f"silver's {table.name} of the feed {settings.feed!r}"
        if (is_legacy or table is not VESSELS) and (count := count_absent(store.silver, expected)):
            yield f"{prefix} have {count:,} rows that bronze does not decode to"
        if not is_legacy and (count := count_absent(expected, store.silver)):
            yield f"{prefix} lack {count:,} rows that bronze decodes to"


def _count_absent_rows(
    table: Table, query: Query, columns: list[str], source: Silver, target: Silver
) -> int:
    """Count the rows of `source` that `target` lacks. Omit live rows, which logs replace."""
    absent_count = 0
    for rows in read_in_order(source, table, query):
        scope = query.limit_to_times(rows["time"]) if "time" in columns else query
        if table is REPORTS:
            rows = rows.filter(get_non_ship_kind(pl.col("mmsi")).is_null())
        if table is not VESSELS:
            rows = rows.filter(pl.col("is_live").ne_missing(True))
        counterparts = target.read_rows(table, scope)
        absent_count += rows.join(counterparts, columns, "anti", nulls_equal=True).height
    return absent_count
