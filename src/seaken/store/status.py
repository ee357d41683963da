"""Summary statistics of a store."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from seaken.ais.counts import Counts
from seaken.files import PathLike
from seaken.store.live.journal import list_journals, read_journal
from seaken.store.read import compute_downtime, open_for_reading
from seaken.store.silver.decoder import COUNT_KEYS, SegmentDecoder, UnreadableInputError
from seaken.store.silver.postgres import PostgresSilver
from seaken.store.silver.receipts import (
    GAP_S,
    Receipt,
    Spans,
    merge_spans,
    read_receipts,
    sum_counts,
)
from seaken.store.silver.tables import OTHERS, REPORTS
from seaken.store.store import Store

SPANS_SHOWN = 10

Span = tuple[datetime, datetime]


@dataclass
class FeedStatus:
    name: str
    thin_s: int | None
    logs: int
    original_bytes: int
    counts: Counts
    """Counts of all input, before deduplication and downsampling."""
    span: Span | None
    gaps: list[Span]
    """Intervals longer than `GAP_S` without any position."""
    downtime: list[Span]
    errors: list[str]

    def __str__(self) -> str:
        suffix = f", downsampled to {self.thin_s} s" if self.thin_s else ""
        lines = [
            f"feed {self.name}: {self.logs:,} logs, {self.original_bytes / 1e6:,.1f} MB{suffix}",
            f"span: {_format_span(self.span) if self.span else 'no positions'}",
            *str(self.counts).splitlines(),
            *_format_spans(f"gaps over {GAP_S // 60} minutes", self.gaps),
            *(_format_spans("listener downtime", self.downtime) if self.downtime else []),
            *(f"partially read: {error}" for error in self.errors),
        ]
        return "\n  ".join(lines)


@dataclass
class Status:
    path: str
    format: int
    silver: str
    reports: int
    others: int
    days: int
    waiting: int
    """The number of bronze segments that are not in silver yet."""
    feeds: list[FeedStatus]

    def __str__(self) -> str:
        lines = [
            f"{self.path}: format version {self.format}, silver in {self.silver}",
            f"{self.reports:,} ship reports on {self.days:,} days, {self.others:,} other positions",
        ]
        decoded = sum(feed.counts.kept[kind] for feed in self.feeds for kind in COUNT_KEYS.values())
        if (excluded := decoded - self.reports - self.others) > 0:
            lines.append(f"{excluded:,} more were read, and excluded as duplicates or by --thin")
        if self.waiting:
            lines.append(
                f"{self.waiting:,} segments are not in silver yet. Unless an ingest is running, "
                "run it again, or run: seaken store compact"
            )
        return "\n".join([*lines, *map(str, self.feeds)])


def store_status(path: PathLike) -> Status:
    """Summarize a store.

    Args:
        path: The store's directory or S3 URL.

    Returns:
        Row counts, and each feed's time span, gaps and rejections. Print it, or use its fields.
    """
    store = open_for_reading(path)
    receipts = {receipt.segment.name: receipt for receipt in _compute_journal_receipts(store)}
    receipts |= {receipt.segment.name: receipt for receipt in read_receipts(store.silver)}
    feeds = sorted({receipt.segment.feed for receipt in receipts.values()})
    reports, backend = store.silver.compute_fingerprints(REPORTS), "Delta Lake"
    if isinstance(store.silver, PostgresSilver):
        backend = f"{store.silver.address}, schema {store.silver.schema}"
    return Status(
        path=store.storage.uri,
        format=store.marker["format"],
        silver=backend,
        reports=int(reports["rows"].sum()),
        others=int(store.silver.compute_fingerprints(OTHERS)["rows"].sum()),
        days=reports.height,
        waiting=len(set(store.bronze.build_index().names) - set(receipts)),
        feeds=[
            _summarize_feed(store, feed, [r for r in receipts.values() if r.segment.feed == feed])
            for feed in feeds
        ],
    )


def _compute_journal_receipts(store: Store) -> list[Receipt]:
    """Return receipts for unsealed journals, each decoded without its preceding segments."""
    receipts = []
    for path, _ in list_journals(store):
        with suppress(FileNotFoundError, UnreadableInputError):
            segment, data = read_journal(path)
            receipts.append(Receipt(segment))
            for batch in SegmentDecoder(store.bronze, replace(segment, parent=None)).decode_body(
                data
            ):
                receipts[-1].record_batch(batch)
    return receipts


def _summarize_feed(store: Store, feed: str, receipts: list[Receipt]) -> FeedStatus:
    spans = merge_spans((span for receipt in receipts for span in receipt.spans), GAP_S)
    return FeedStatus(
        name=feed,
        thin_s=store.bronze.get_thin_s(feed),
        logs=len({receipt.segment.log for receipt in receipts}),
        original_bytes=sum(receipt.segment.size for receipt in receipts),
        counts=sum_counts(receipts),
        span=_to_datetimes([[spans[0][0], spans[-1][1]]])[0] if spans else None,
        gaps=_to_datetimes([[before[1], after[0]] for before, after in pairwise(spans)]),
        downtime=_to_datetimes(compute_downtime(receipts)),
        errors=[receipt.error for receipt in receipts if receipt.error],
    )


def _to_datetimes(spans: Spans) -> list[Span]:
    return [(datetime.fromtimestamp(a, UTC), datetime.fromtimestamp(b, UTC)) for a, b in spans]


def _format_span(span: Span) -> str:
    return f"{span[0]:%Y-%m-%d %H:%M:%S} to {span[1]:%Y-%m-%d %H:%M:%S} UTC"


def _format_spans(title: str, spans: list[Span]) -> list[str]:
    longest = sorted(spans, key=lambda span: span[0] - span[1])[:SPANS_SHOWN]
    suffix = f", the longest {SPANS_SHOWN} shown" if len(spans) > SPANS_SHOWN else ""
    lines = [
        f"  {_format_span(s)} ({(s[1] - s[0]).total_seconds() / 3600:,.2f} h)"
        for s in sorted(longest)
    ]
    return [f"{title}: {len(spans):,}{suffix}", *lines]
