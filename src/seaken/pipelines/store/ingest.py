"""Exactly-once ingestion of files into a store."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Unpack

from seaken.ais.counts import Counts
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.ais_reader import list_sources
from seaken.pipelines.io.report_filter import ReportFilter
from seaken.pipelines.store.bronze_ingest import (
    BronzeTarget,
    distribute_writes,
    expand_source,
    write_sources,
)
from seaken.store.bronze.feeds import Feeds, check_feed
from seaken.store.bronze.segments import ReadOptions, Segment, open_bronze
from seaken.store.live.journal import recover_journals
from seaken.store.silver.tables import DEFAULT_FEED, REPORTS
from seaken.store.silver.transform import (
    TASK_BYTES,
    Task,
    find_concurrent_children,
    find_pending_segments,
    plan_tasks,
    run_transform,
)
from seaken.store.storage import open_storage
from seaken.store.store import Store, make_writer_id
from seaken.tabular.text_decoding import DEFAULT_ENCODING, parse_encoding
from seaken.tabular.timezones import list_repeated_hours

log = logging.getLogger(__name__)

CLUSTER_TASK_BYTES = 256 << 20
MAX_UNUSABLE_LINES = 10
"""Input this short may be a log that has just started, so it need not contain a usable report."""


def ingest(
    ais: AisInput,
    store: PathLike,
    feed: str = DEFAULT_FEED,
    *,
    thin: int | None = None,
    silver: str | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> Counts:
    """Add to a store the input that it does not contain yet.

    Args:
        ais: Files, directories, frames or other stores.
        store: The store's directory or S3 URL. It is created if it does not exist.
        feed: The name of the station or network that the input is from.
        thin: Silver keeps the first report per vessel and station in this many seconds.
        silver: A PostgreSQL URL to store silver at, instead of Delta Lake.
        scheduler: The address of a Dask scheduler to run on.
        **options: As for `read_ais`, except ship types. Filters apply to silver only.
            `timezone` defaults to the last one given for `feed`.

    Returns:
        The counts of the new input: read, kept and rejected.
    """
    check_feed(feed, thin)
    read_options = build_read_options(options, store, feed)
    sources = [item for source in list_sources(ais) for item in expand_source(source, store)]
    bronze, writer, counts = open_bronze(store), make_writer_id(), Counts()
    with ExitStack() as stack:

        @cache
        def open_store() -> Store:
            opened = Store.open_or_create(store, silver)
            opened.check_not_rebuilding()
            recover_journals(opened)
            opened.bronze = bronze  # its cache holds the segments just written
            stack.enter_context(opened.try_lock_writer(writer))
            return opened

        if exists := Store.check_target(store, silver):
            open_store()
        target = BronzeTarget(bronze, feed, thin, read_options, writer)
        create_store = (
            partial(Store.open_or_create, open_storage(store).uri, silver)
            if scheduler
            else open_store
        )
        result = distribute_writes(partial(write_sources, target, create_store), sources, scheduler)
        if exists or result.logs:
            counts = transform_pending(open_store(), result.logs, result.errors, scheduler)
    for message in result.skipped if result.logs else ():
        log.warning(f"skipped {message}")
    if counts.read or (result.logs and not result.errors):
        log.info(counts if counts.read else "nothing new: the store already contains this input")
    if not (result.logs or result.errors):
        result.errors += result.skipped[:1] or ["the input is empty"]
    elif counts.read > MAX_UNUSABLE_LINES and not (counts.kept or _has_reports(open_store())):
        result.errors.append("no usable ship reports. The lines are still stored in bronze")
    if result.errors:
        raise SeakenError("\n".join(result.errors))
    return counts


def _has_reports(store: Store) -> bool:
    return not store.silver.compute_fingerprints(REPORTS).is_empty()


def build_read_options(options: AisOptions, store: PathLike, feed: str) -> ReadOptions:
    """Validate `options`, add the saved time zone of `feed`, and convert them to header form."""
    if not options.get("timezone"):
        timezone = Feeds(open_storage(store)).read_settings(feed).timezone or "UTC"
        options = options | {"timezone": timezone}
        if timezone != "UTC":
            log.info(f"the feed {feed!r} uses its saved --timezone {timezone}")
    selection = ReportFilter.from_options(options)
    if selection.ship_types:
        raise SeakenError(
            "a ship's type may arrive long after its reports, so a store keeps all types. "
            "Give --ship-type when you read the store"
        )
    return ReadOptions(
        timezone=options.get("timezone", "UTC"),
        columns=dict(options.get("columns") or {}) or None,
        start=selection.start.isoformat() if selection.start else None,
        end=selection.end.isoformat() if selection.end else None,
        bbox=list(selection.box) if selection.box else None,
        mmsi=sorted(selection.mmsi) if selection.mmsi else None,
        encoding=parse_encoding(options.get("encoding", DEFAULT_ENCODING)),
    )


def transform_pending(
    store: Store, logs: set[str], errors: list[str], scheduler: str | None
) -> Counts:
    """Transform the pending segments of `logs`, and those of writers that are no longer alive."""
    pending = find_pending_segments(store, store.bronze.build_index())
    alive = {writer for writer in {s.writer for s in pending} if store.is_writer_alive(writer)}
    selected = [
        segment for segment in pending if segment.log in logs or segment.writer not in alive
    ]
    counts = transform_segments(store, selected, errors, scheduler)
    place_repeated_hours(store, selected, scheduler)
    return counts


def place_repeated_hours(store: Store, segments: list[Segment], scheduler: str | None) -> None:
    """Move the logs near the transformed `segments` to their occurrence of a repeated hour."""
    local = [segment for segment in segments if list_repeated_hours(segment.reading.timezone)]
    for feed in sorted({segment.feed for segment in local}):
        from seaken.pipelines.store.repeated_hour import retract_misplaced_logs

        stale = retract_misplaced_logs(store, feed, {segment.log for segment in local})
        transform_segments(store, stale, [], scheduler)


def transform_segments(
    store: Store, segments: list[Segment], errors: list[str], scheduler: str | None
) -> Counts:
    """Transform `segments` into silver, appending decoding errors to `errors`."""
    total = Counts()
    while segments:
        index = store.bronze.build_index()
        tasks = list(plan_tasks(store.bronze, index, segments, get_task_bytes(scheduler)))
        counts, failures = run_tasks(partial(run_transform, store), tasks, scheduler)
        total.add(counts)
        errors += failures.values()
        segments = find_concurrent_children(store.bronze, tasks)
    return total


def get_task_bytes(scheduler: str | None) -> int:
    return CLUSTER_TASK_BYTES if scheduler else TASK_BYTES


def run_tasks(
    transform: Callable[[Task], tuple[Counts, dict[str, str]]],
    tasks: list[Task],
    scheduler: str | None,
) -> tuple[Counts, dict[str, str]]:
    """Return the total counts of `tasks`, and the error of each unreadable segment by name."""
    total, errors = Counts(), dict[str, str]()
    for done_count, (counts, failures) in enumerate(map_tasks(transform, tasks, scheduler), 1):
        total.add(counts)
        errors |= failures
        if len(tasks) > 2:
            log.info(f"silver: task {done_count:,} of {len(tasks):,}")
    return total, errors
