"""Rebuilding and compacting a store."""

import logging
from dataclasses import replace
from functools import partial

from seaken.ais.counts import Counts
from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.pipelines.store.gold import has_gold, update_gold
from seaken.pipelines.store.ingest import (
    get_task_bytes,
    place_repeated_hours,
    run_tasks,
    transform_pending,
    transform_segments,
)
from seaken.pipelines.store.verification import (
    check_bronze,
    describe_missing_segments,
    format_problems,
    read_intact_receipts,
)
from seaken.store.bronze.feeds import FeedSettings, check_feed
from seaken.store.bronze.segments import Segment, SegmentIndex
from seaken.store.live.journal import recover_journals
from seaken.store.read import open_for_reading
from seaken.store.silver.postgres import split_passwords
from seaken.store.silver.receipts import read_receipts
from seaken.store.silver.tables import DEFAULT_FEED
from seaken.store.silver.transform import Task, plan_tasks, transform_task
from seaken.store.store import Store
from seaken.tabular.timezones import parse_timezone

log = logging.getLogger(__name__)


def rebuild_store(
    store: PathLike,
    *,
    gold: bool = True,
    feed: str = DEFAULT_FEED,
    timezone: str | None = None,
    thin: int | None = None,
    silver: str | None = None,
    drop_missing: bool = False,
    scheduler: str | None = None,
) -> None:
    """Rebuild silver from bronze. The old silver stays readable until the new one is complete.

    Args:
        store: The store's directory or S3 URL.
        gold: Whether to rebuild gold too.
        feed: The feed that `timezone` and `thin` apply to.
        timezone: Replaces the time zone that `feed` was ingested with.
        thin: Replaces the downsampling interval of `feed`, in seconds. 0 keeps every report.
        silver: A PostgreSQL URL to move silver to.
        drop_missing: Accepts the loss of the rows whose bronze is missing or no longer decodes.
        scheduler: The address of a Dask scheduler to run on.
    """
    check_feed(feed, thin)
    parse_timezone(timezone or "UTC")
    opened = Store(store)
    if silver and split_passwords(silver)[0] == opened.marker["silver"]:
        opened = Store(store, silver)
    receipts, index = read_intact_receipts(opened), opened.bronze.build_index()
    stored, errors = check_bronze(opened, index, scheduler)
    missing = describe_missing_segments(opened, index, stored, receipts)
    if errors or (missing and not drop_missing):
        raise _make_refusal(errors + missing)
    settings = _correct_settings(opened, stored, feed, timezone, thin)
    opened.upgrade_format()
    stored = _unlink_missing_parents(opened, stored)
    segments = [_correct_timezone(s, timezone) if s.feed == feed else s for s in stored]
    with opened.register_writer() as staging_id:
        target = opened.open_silver(url=silver)
        try:
            stage = partial(_stage_task, opened, staging_id, silver, settings)
            tasks = list(plan_tasks(opened.bronze, index, segments, get_task_bytes(scheduler)))
            counts, failures = run_tasks(stage, tasks, scheduler)
            complete = {receipt.segment.name for receipt in receipts if not receipt.error}
            if not drop_missing and (lost := [failures[n] for n in failures if n in complete]):
                raise _make_refusal(lost)
            if len(read_receipts(opened.open_silver(staging_id, silver))) != len(segments):
                raise SeakenError(f"{store}: another command deleted the new silver. Run it again")
            target.adopt_tables(staging_id)
        finally:
            target.delete_staging(staging_id)
    log.info(counts)
    for old, new in zip(stored, segments, strict=True):
        if new != old:
            opened.bronze.write_header(new)
    for feed_settings in settings.values():
        opened.bronze.feeds.write_settings(feed_settings)
    address = split_passwords(silver)[0] if silver else opened.marker["silver"]
    opened.update_marker(rebuilding=False, has_legacy_rows=False, silver=address)
    if silver:
        opened.storage.delete_directory("silver")
    opened = Store(store, silver)
    _finish_rebuild(opened, index, list(failures.values()), scheduler)
    place_repeated_hours(opened, segments, scheduler)
    if gold:
        update_gold(opened, scheduler=scheduler, force=True)


def _make_refusal(problems: list[str]) -> SeakenError:
    return SeakenError(
        f"{format_problems(problems)}\nNothing was rebuilt, since silver may hold the only copy of "
        "those rows. To lose them instead, delete any damaged file and add --drop-missing"
    )


def _correct_settings(
    store: Store, segments: list[Segment], feed: str, timezone: str | None, thin: int | None
) -> dict[str, FeedSettings]:
    """Return the settings of every feed, with the corrections of `feed` applied."""
    live_feeds = {segment.feed for segment in segments if segment.is_live}
    settings = {}
    for name in sorted({segment.feed for segment in segments}):
        stored = store.bronze.feeds.read_settings(name)
        settings[name] = replace(stored, has_live_input=stored.has_live_input or name in live_feeds)
    if (timezone or thin is not None) and feed not in settings:
        raise SeakenError(f"{store}: no feed {feed!r}. Give --feed one of: {', '.join(settings)}")
    if timezone:
        settings[feed] = replace(settings[feed], timezone=timezone)
    if thin is not None:
        settings[feed] = replace(settings[feed], thin_s=thin or None)
    return settings


def _unlink_missing_parents(store: Store, segments: list[Segment]) -> list[Segment]:
    """Rewrite the headers whose parent is missing, so that they decode without it."""
    names, linked = {None, *(segment.name for segment in segments)}, []
    for segment in segments:
        linked.append(segment if segment.parent in names else replace(segment, parent=None))
        if segment.parent not in names:
            store.bronze.write_header(linked[-1])
    return linked


def _correct_timezone(segment: Segment, timezone: str | None) -> Segment:
    if timezone in (None, segment.reading.timezone):
        return segment
    return replace(segment, reading=replace(segment.reading, timezone=str(timezone), fold=0))


def _stage_task(
    store: Store, staging_id: str, url: str | None, settings: dict[str, FeedSettings], task: Task
) -> tuple[Counts, dict[str, str]]:
    staged = store.open_silver(staging_id, url)
    return transform_task(store.bronze, staged, settings[task.segments[0].feed], task)


def _finish_rebuild(
    store: Store, index: SegmentIndex, errors: list[str], scheduler: str | None
) -> None:
    """Add the segments that were written since `index`, whose rows went to the old silver."""
    new_names = sorted(set(store.bronze.build_index().names) - set(index.names))
    transform_segments(store, [*map(store.bronze.read_header, new_names)], errors, scheduler)
    for error in errors:
        log.warning(f"partially read: {error}")
    recover_journals(store)
    store.compact_files(immediate=True)


def compact_store(store: PathLike, *, scheduler: str | None = None) -> None:
    """Complete interrupted ingests, merge small files, delete unused ones, and refresh any gold.

    Args:
        store: The store's directory or S3 URL.
        scheduler: The address of a Dask scheduler to run on.
    """
    opened, errors = open_for_reading(store), list[str]()
    transform_pending(opened, set(), errors, scheduler)
    for error in errors:
        log.warning(f"partially read: {error}")
    opened.compact_files(immediate=True)
    if has_gold(opened):
        update_gold(opened, scheduler=scheduler)
    log.info(f"{opened.storage.uri}: compacted")
