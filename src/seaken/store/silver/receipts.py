"""Receipts: silver's record of the fully transformed segments, with their counts."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import polars as pl

from seaken.ais.counts import Counts
from seaken.ais.schema import Batch
from seaken.store.bronze.segments import Segment
from seaken.store.silver.base import Silver, SilverError, add_rows, remove_rows
from seaken.store.silver.tables import RECEIPTS, Query

GAP_S = 600
"""A longer interval without positions is reported as a gap."""

Spans = list[list[float]]
"""The start and end of each interval, in Unix seconds."""


@dataclass
class Receipt:
    segment: Segment
    counts: Counts = field(default_factory=Counts)
    ending: Counts = field(default_factory=Counts)
    """Counts of the provisional rows, valid only while the segment has no child."""
    spans: Spans = field(default_factory=list)
    """The time intervals of the segment's positions, split at gaps."""
    error: str | None = None
    """The error that stopped decoding before the segment's end."""

    def record_batch(self, batch: Batch, is_provisional: bool = False) -> None:
        (self.ending if is_provisional else self.counts).add(batch.counts)
        times = pl.concat([batch.reports["time"], batch.others["time"]]).dt.epoch()
        if len(times):
            slots = times.to_frame("us").group_by(pl.col("us").alias("slot") // (GAP_S * 10**6))
            spans = slots.agg(first=pl.min("us") / 1e6, last=pl.max("us") / 1e6).drop("slot")
            self.spans = merge_spans([*self.spans, *spans.rows()], GAP_S)

    def to_json(self) -> str:
        fields = vars(self) | {"counts": vars(self.counts), "ending": vars(self.ending)}
        return json.dumps(fields | {"segment": asdict(replace(self.segment, members=[]))})

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        counts, provisional = _parse_counts(fields["counts"]), _parse_counts(fields["ending"])
        segment = Segment.from_json(fields["segment"])
        return cls(segment, counts, provisional, fields["spans"], fields["error"])


def _parse_counts(fields: dict[str, Any]) -> Counts:
    return Counts(
        fields["read"], *(Counter(fields.get(n)) for n in ("kept", "rejected", "filtered"))
    )


def merge_spans(spans: Iterable[Sequence[float]], within_s: float = 0) -> Spans:
    """Return `spans` sorted, merging those at most `within_s` apart."""
    merged: Spans = []
    for first, last in sorted(map(tuple, spans)):
        if merged and first - merged[-1][1] <= within_s:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged


def write_receipts(silver: Silver, receipts: Sequence[Receipt]) -> None:
    """Store `receipts`, which must all belong to one feed."""
    rows = [(r.segment.name, r.to_json(), r.segment.feed) for r in receipts]
    add_rows(silver, RECEIPTS, pl.DataFrame(rows, RECEIPTS.schema, orient="row"))


def remove_receipts(silver: Silver, receipts: Sequence[Receipt]) -> None:
    """Remove `receipts`, all of one feed, so that their segments are transformed again."""
    query = Query(allowed_values={"segment": [receipt.segment.name for receipt in receipts]})
    remove_rows(silver, RECEIPTS, silver.read_rows(RECEIPTS, query))


def read_receipts(silver: Silver, feed: str | None = None) -> list[Receipt]:
    """Return the receipts of `feed`, or of all feeds, sorted by log and offset."""
    rows = silver.read_rows(RECEIPTS, Query(allowed_values={"feed": [feed]} if feed else {}))
    try:
        return [Receipt.from_json(text) for text in rows.sort("segment")["receipt"]]
    except ValueError, KeyError, TypeError:
        raise SilverError("silver's receipts are damaged. Run: seaken store rebuild") from None


def sum_counts(receipts: Sequence[Receipt]) -> Counts:
    parents = {receipt.segment.parent for receipt in receipts}
    total = Counts()
    for receipt in receipts:
        total.add(receipt.counts)
        if receipt.segment.name not in parents:
            total.add(receipt.ending)
    return total
