"""The transform from bronze to silver. A segment's rows are written first, and its receipt last.

A kill leaves the segment without a receipt, so the next run transforms it again, and rows that
were already written are dropped as duplicates.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain

from seaken.ais.counts import Counts
from seaken.ais.schema import Batch
from seaken.store.bronze.feeds import FeedSettings
from seaken.store.bronze.segments import Bronze, Segment, SegmentIndex
from seaken.store.silver.base import Silver
from seaken.store.silver.decoder import COUNT_KEYS, SegmentDecoder, UnreadableInputError
from seaken.store.silver.loader import Loader
from seaken.store.silver.receipts import Receipt, write_receipts
from seaken.store.silver.tables import RECEIPTS, Query
from seaken.store.store import Store

TASK_BYTES = 4 << 30
"""The input that one process sorts at a time, and so the maximum repeated after a kill."""


@dataclass
class Task:
    """Segments of one feed that are transformed together."""

    segments: list[Segment] = field(default_factory=list)
    final_names: set[str] = field(default_factory=set, repr=False)
    """The names of the segments at which their input currently ends."""


def find_pending_segments(store: Store, index: SegmentIndex) -> list[Segment]:
    """Return the segments that have no receipt."""
    completed = set(store.silver.read_rows(RECEIPTS, Query())["segment"])
    return [store.bronze.read_header(name) for name in index.names if name not in completed]


def plan_tasks(
    bronze: Bronze, index: SegmentIndex, segments: Iterable[Segment], task_bytes: int = TASK_BYTES
) -> Iterator[Task]:
    """Group `segments` into tasks that may run in any order, or concurrently."""
    task, size = Task(), 0
    for segment in sorted(segments, key=lambda s: (s.feed, s.arrived, s.offset)):
        if task.segments and (size >= task_bytes or segment.feed != task.segments[0].feed):
            yield task
            task, size = Task(), 0
        task.segments.append(segment)
        size += segment.size
        if segment.is_last and not _is_continued(bronze, index, segment):
            task.final_names.add(segment.name)
    if task.segments:
        yield task


def _is_continued(bronze: Bronze, index: SegmentIndex, segment: Segment) -> bool:
    """Return whether `segment` has a child. A table's must be in bronze up to the new end."""
    return any(
        child.is_last or not child.is_table or _is_continued(bronze, index, child)
        for child in bronze.find_children(segment, index)
    )


def run_transform(store: Store, task: Task) -> tuple[Counts, dict[str, str]]:
    """Run `task`, and return its counts and the error of each unreadable segment, by name."""
    is_live = any(segment.is_live for segment in task.segments)
    settings = _prepare_feed(store, task.segments[0].feed, is_live)
    return transform_task(store.bronze, store.silver, settings, task)


def _prepare_feed(store: Store, feed: str, is_live: bool) -> FeedSettings:
    store.upgrade_format()
    if is_live:
        store.bronze.feeds.update_settings(feed, has_live_input=True)
    return store.bronze.feeds.read_settings(feed)


def transform_task(
    bronze: Bronze, silver: Silver, settings: FeedSettings, task: Task
) -> tuple[Counts, dict[str, str]]:
    """Like `run_transform`, into any `silver`, and without writing to the store itself."""
    with closing(Loader(silver, settings)) as loader:
        receipts = [
            _load_segment(bronze, s, s.name in task.final_names, loader) for s in task.segments
        ]
        loader.flush()
    write_receipts(silver, receipts)

    counts = Counts()
    for receipt_counts in chain.from_iterable((r.counts, r.ending) for r in receipts):
        counts.add(receipt_counts)
    reason = "duplicate or thinned out" if settings.thin_s else "duplicate"
    for name, kind in COUNT_KEYS.items():
        counts.set_aside(reason, loader.input_counts[name] - loader.added_counts[name], kind)
    return counts, {r.segment.name: r.error for r in receipts if r.error}


def write_live_batch(store: Store, batch: Batch, feed: str, log: str) -> None:
    """Add the rows of an unsealed journal to silver, without a receipt."""
    with closing(Loader(store.silver, _prepare_feed(store, feed, True))) as loader:
        loader.add_batch(batch, log, is_live=True)
        loader.flush()


def _load_segment(bronze: Bronze, segment: Segment, is_final: bool, loader: Loader) -> Receipt:
    receipt, decoder = Receipt(segment), SegmentDecoder(bronze, segment)
    try:
        for batch_index, batch in enumerate(decoder.decode_body()):
            if batch_index == 0:
                loader.retract_batch(decoder.get_retracted_rows(is_final), segment.log)
            receipt.record_batch(batch)
            loader.add_batch(batch, segment.log, segment.is_live)
        for batch in decoder.decode_provisional() if is_final else ():
            receipt.record_batch(batch, is_provisional=True)
            loader.add_batch(batch, segment.log, segment.is_live)
    except UnreadableInputError as error:
        receipt.error = str(error)
    return receipt


def find_concurrent_children(bronze: Bronze, tasks: Sequence[Task]) -> list[Segment]:
    """Return the segments that another writer appended to the tasks' final segments meanwhile.

    They may have retracted provisional rows before those were written, so must be repeated.
    """
    index = bronze.build_index()
    final_segments = (s for task in tasks for s in task.segments if s.name in task.final_names)
    return [child for segment in final_segments for child in bronze.find_children(segment, index)]
