"""Reading a store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain, groupby, pairwise

import polars as pl

from seaken.ais import schema
from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS, Counts
from seaken.ais.identity import separate_non_ships
from seaken.ais.schema import TIME, Batch, merge_vessels, merge_voyage_history
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.store.bronze.segments import PACK_PREFIX, PackMember, Segment
from seaken.store.live.journal import list_journals, recover_journals
from seaken.store.silver.base import Silver, read_in_order
from seaken.store.silver.receipts import Receipt, Spans, merge_spans, read_receipts
from seaken.store.silver.tables import (
    DEFAULT_FEED,
    OTHERS,
    REJECTED,
    REPORTS,
    UNDATED,
    VESSELS,
    VOYAGE_HISTORY,
    Query,
)
from seaken.store.store import Store

LINES_PER_QUERY = 5_000_000

_FEED, _TIME = pl.col("feed"), pl.col("time")
_STATION = pl.coalesce("station", pl.when(_FEED != DEFAULT_FEED).then(_FEED))


def open_for_reading(path: PathLike) -> Store:
    store = path if isinstance(path, Store) else Store(path)
    store.check_not_rebuilding()
    recover_journals(store)
    return store


def read_store(
    path: PathLike,
    start: datetime | None = None,
    end: datetime | None = None,
    bbox: Box | None = None,
    mmsi: Sequence[int] | None = None,
) -> Iterator[Batch]:
    """Yield the matching positions in time order, then their vessels' latest static data.

    A null `station` is replaced by the feed name, unless the feed is `DEFAULT_FEED`.
    """
    silver = open_for_reading(path).silver
    query = Query(start, end, bbox, {"mmsi": mmsi} if mmsi else {})
    mmsis: set[int] = set()
    for batch in read_positions(silver, query):
        mmsis.update(batch.reports["mmsi"].unique(), batch.others["mmsi"].unique())
        yield batch
    vessel_query = Query() if query == Query() else Query(allowed_values={"mmsi": sorted(mmsis)})
    yield Batch(vessels=read_static_data(silver, replace(vessel_query, start=start, end=end)))


def read_positions(silver: Silver, query: Query) -> Iterator[Batch]:
    """Yield the matching reports, and then the other positions, each in time order."""
    for table, kind in ((REPORTS, SHIP_REPORTS), (OTHERS, NOT_SHIPS)):
        for rows in read_in_order(silver, table, query):
            rows = rows.with_columns(station=_STATION).drop("feed", "is_live")
            counts = Counts(len(rows), Counter({kind: len(rows)}))
            yield separate_non_ships(Batch(**{table.name: rows}, counts=counts))  # as of format 1


def read_static_data(silver: Silver, query: Query) -> pl.DataFrame:
    """Return `VESSELS` rows for `merge_vessels` and `merge_voyage_history`.

    They give the vessels' latest static data in any month. The history is complete within the
    query's interval, and outside it has each month's last report of each value.
    """
    vessels, history = schema.VESSELS.to_frame(), [schema.VOYAGE_HISTORY.to_frame()]
    is_garbled = pl.any_horizontal(pl.selectors.string().str.contains("\ufffd")).fill_null(False)
    for rows in read_in_order(silver, VESSELS, replace(query, start=None, end=None)):
        rows = rows.drop("feed").sort(is_garbled, descending=True, maintain_order=True)
        vessels = merge_vessels([vessels, rows])  # of equal times, the last row wins
        history.append(rows.filter(_TIME != UNDATED).select(schema.VOYAGE_HISTORY.names()))
    history += (merge_voyage_history([r]) for r in read_in_order(silver, VOYAGE_HISTORY, query))
    # A merged row mixes reports, so its time is a separate row, which the history ignores.
    undated = vessels.with_columns(time=pl.lit(None, TIME))
    times = vessels.filter(_TIME != UNDATED).select("mmsi", "time")
    return pl.concat([undated, merge_voyage_history(history), times], how="diagonal")


def read_vessel_ids(path: PathLike) -> pl.DataFrame:
    """Return the `mmsi` and `vessel_id` of the vessels that have a stand-in MMSI."""
    chunks = read_in_order(open_for_reading(path).silver, VESSELS, Query())
    frames = chain([schema.VESSELS.to_frame()], chunks)
    ids = pl.concat(rows.select("mmsi", "vessel_id").drop_nulls() for rows in frames)
    return ids.unique("mmsi").sort("mmsi")


def read_downtime(path: PathLike, feed: str | None = None) -> pl.DataFrame:
    """Return the intervals in which `listen` was not receiving.

    They include lost connections and the time between two runs, unless an ingested log covers it.

    Args:
        path: The store's directory or S3 URL.
        feed: Only this feed. By default, all feeds.

    Returns:
        One row per interval, with `feed`, `start` and `end`.
    """
    store = open_for_reading(path)
    receipts = [Receipt(segment) for _, segment in list_journals(store)]
    receipts += read_receipts(store.silver, feed)
    rows = [
        (name, round(start * 1e6), round(end * 1e6))
        for name in sorted({r.segment.feed for r in receipts} if feed is None else {feed})
        for start, end in compute_downtime([r for r in receipts if r.segment.feed == name])
    ]
    return pl.DataFrame(rows, {"feed": pl.String(), "start": TIME, "end": TIME}, orient="row")


def compute_downtime(receipts: Sequence[Receipt]) -> Spans:
    """Return one feed's outages. A zero-length span only marks that a listener was running."""
    live_spans = [span for receipt in receipts for span in receipt.segment.up]
    if not live_spans:
        return []
    first, last = min(live_spans)[0], max(span[1] for span in live_spans)
    log_spans = [span for receipt in receipts if not receipt.segment.up for span in receipt.spans]
    uptime = [span for span in live_spans + log_spans if max(span[0], first) < min(span[1], last)]
    merged = merge_spans([[first, first], *uptime, [last, last]])
    return [[before[1], after[0]] for before, after in pairwise(merged)]


def read_rejected(
    path: PathLike, feed: str | None = None, reason: str | None = None
) -> Iterator[pl.DataFrame]:
    """Read the input lines that were rejected.

    Args:
        path: The store's directory or S3 URL.
        feed: Only this feed. By default, all feeds.
        reason: Only this rejection reason, as `store_status` prints it.

    Yields:
        Frames with `feed`, `source`, `line`, `reason` and `text`.
    """
    store = open_for_reading(path)
    columns = ["feed", "source", "line", "reason", "text"]
    yield REJECTED.schema.to_frame().with_columns(source=pl.lit("")).select(columns)
    receipts = read_receipts(store.silver, feed)
    receipts += [Receipt(s) for _, s in list_journals(store) if feed in (None, s.feed)]
    segments = sorted((r.segment for r in receipts), key=lambda s: (s.log, s.offset))
    for log, group in groupby(segments, lambda segment: segment.log):
        *_, last = group
        allowed = {"log": [log]} | ({"reason": [reason]} if reason else {})
        for first, after in pairwise([*range(0, last.lines_before + 1, LINES_PER_QUERY), 2**62]):
            rows = store.silver.read_rows(
                REJECTED, Query(allowed_values=allowed, line_range=(first, after - 1))
            )
            yield _add_sources(store, last, rows.sort("line", "text")).select(columns)


def _add_sources(store: Store, segment: Segment, rejected: pl.DataFrame) -> pl.DataFrame:
    """Add each line's `source`. In a pack, `line` becomes the line number within that file."""
    if rejected.is_empty() or not segment.log.startswith(PACK_PREFIX):
        return rejected.with_columns(source=pl.lit(segment.source))
    members = store.bronze.read_header(segment.name).members
    files = pl.DataFrame(members, PackMember._fields, orient="row").select(
        "source", first=pl.col("line_count").cum_sum() - pl.col("line_count") + 1
    )
    return rejected.join_asof(files, left_on="line", right_on="first").with_columns(
        pl.col("source").fill_null(segment.source),
        line=(pl.col("line") - pl.col("first") + 1).fill_null(0),
    )
