"""Placing a feed's logs in the local hour that repeats in autumn, in any order of ingestion.

A log is first transformed as if it began in the hour's first occurrence. Whenever input arrives
near the hour, all the logs that begin in it are placed again, and those that move are replaced.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from seaken.ais.repeated_hour import find_folds
from seaken.ais.schema import TIME, Batch
from seaken.store.bronze.segments import PACK_PREFIX, Segment
from seaken.store.silver.decoder import SegmentDecoder, UnreadableInputError
from seaken.store.silver.loader import Loader
from seaken.store.silver.receipts import Receipt, read_receipts, remove_receipts
from seaken.store.silver.tables import REPORTS, Query
from seaken.store.store import Store
from seaken.tabular.timezones import is_repeated_time, list_repeated_hours

WINDOW_S = 3 * 3600
"""Input this close to the start of a log is evidence of its occurrence."""

type _Log = list[Receipt]
"""The receipts of one log, by offset."""


def retract_misplaced_logs(store: Store, feed: str, new_logs: set[str]) -> list[Segment]:
    """Correct the `fold` of the logs near `new_logs`, and remove their old rows.

    Returns:
        The segments to transform again. They have no receipts, so a kill loses nothing.
    """
    receipts, names = read_receipts(store.silver, feed), set[str]()
    for logs in _group_ambiguous_logs(receipts):
        start_s = min(map(_get_start_s, logs))
        nearby = [
            receipt
            for receipt in receipts
            if any(a < start_s + WINDOW_S and b > start_s - WINDOW_S for a, b in receipt.spans)
        ]
        if any(receipt.segment.log in new_logs for receipt in nearby):
            names.update(_retract_logs(store, logs, nearby))
    return [store.bronze.read_header(name) for name in sorted(names)]


def _get_start_s(log: _Log) -> float:
    return min(receipt.spans[0][0] for receipt in log if receipt.spans)


def _group_ambiguous_logs(receipts: list[Receipt]) -> Iterator[list[_Log]]:
    """Yield the logs that begin in one repeated hour and are read with the same options."""
    logs: dict[str, _Log] = defaultdict(list)
    for receipt in receipts:
        segment = receipt.segment
        is_file = not (segment.is_live or segment.log.startswith(PACK_PREFIX))
        if is_file and list_repeated_hours(segment.reading.timezone):
            logs[segment.log].append(receipt)
    by_options: dict[str, list[_Log]] = defaultdict(list)
    for log in (log for log in logs.values() if any(receipt.spans for receipt in log)):
        options = log[0].segment.reading
        by_options[repr((options.timezone, options.columns, options.encoding))].append(log)
    for group in by_options.values():
        starts = pl.Series([round(_get_start_s(log) * 1e6) for log in group]).cast(TIME)
        is_repeated = is_repeated_time(starts, group[0][0].segment.reading.timezone)
        years = starts.dt.year()
        for year in years.filter(is_repeated).unique():
            yield [group[index] for index in (is_repeated & (years == year)).arg_true()]


def _retract_logs(store: Store, logs: list[_Log], nearby: list[Receipt]) -> list[str]:
    """Retract those of `logs` that move. Return the names of the segments to transform again."""
    nearby_names = [receipt.segment.name for receipt in nearby]
    batches = [
        Batch.join(_decode_segment(store, r.segment) for r in log if r.segment.name in nearby_names)
        for log in logs
    ]
    folds = _find_log_folds(store, logs, pl.concat(batch.reports for batch in batches))
    moved = [i for i, log in enumerate(logs) if folds[i] != log[0].segment.reading.fold]
    if not moved:
        return []
    # Neighbors too: a retracted row may be equal to one of their rows, or have displaced it.
    stale = {r.segment.name: r for r in [*nearby, *(r for i in moved for r in logs[i])]}
    remove_receipts(store.silver, list(stale.values()))
    settings = store.bronze.feeds.read_settings(nearby[0].segment.feed)
    with closing(Loader(store.silver, settings)) as loader:
        for index in moved:
            loader.retract_batch(batches[index], logs[index][0].segment.log)
        loader.flush()
    for index in moved:
        for segment in (receipt.segment for receipt in logs[index]):
            reading = replace(segment.reading, fold=folds[index])
            store.bronze.write_header(replace(segment, reading=reading))
    return list(stale)


def _decode_segment(store: Store, segment: Segment) -> Batch:
    decoder, batches = SegmentDecoder(store.bronze, segment), list[Batch]()
    with suppress(UnreadableInputError):  # as far as the transform got
        batches.extend(decoder.decode_body())
        batches.extend(decoder.decode_provisional() if segment.is_last else ())
    return Batch.join(batches)


def _find_log_folds(store: Store, logs: list[_Log], own_reports: pl.DataFrame) -> list[int]:
    """Return the fold of each log, from temporary copies and from the feed's other reports."""
    feed, options = logs[0][0].segment.feed, logs[0][0].segment.reading

    def read_anchors(start: datetime, end: datetime) -> pl.DataFrame:
        stored = store.silver.read_rows(REPORTS, Query(start, end, None, {"feed": [feed]}))
        return stored.join(own_reports, ["mmsi", "time", "lat", "lon"], "anti")

    with tempfile.TemporaryDirectory(prefix="seaken-") as directory:
        # Where no ship moves, the order of the original names decides.
        order = sorted(logs, key=lambda log: (log[0].segment.source, log[0].segment.arrived))
        paths = [Path(directory, f"{order.index(log):06}") for log in logs]
        for path, log in zip(paths, logs, strict=True):
            with path.open("wb") as file:
                store.bronze.copy_log(log[-1].segment, file)
        folds = find_folds(paths, options.timezone, options.columns, options.encoding, read_anchors)
    return [folds.get(str(path), 0) for path in paths]
