"""Incremental decoding of an NMEA byte stream to tables."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from seaken.ais.counts import Counts
from seaken.ais.identity import separate_non_ships
from seaken.ais.nmea.byte_parsing import PADDING_BYTES
from seaken.ais.nmea.fields import split_lines
from seaken.ais.nmea.fragments import MAX_PENDING, MAX_SYMBOLS, collect_outcomes, join_fragments
from seaken.ais.nmea.json_objects import find_open_object, normalize_json
from seaken.ais.nmea.metadata import MetadataReader
from seaken.ais.nmea.records import KEPT, MESSAGE, REASONS, SENTENCE, Bytes, Outcome, Records
from seaken.ais.nmea.sentences import (
    MAX_LINE_BYTES,
    MAX_SENTENCES_PER_LINE,
    copy_lines,
    split_sentences,
)
from seaken.ais.nmea.tables import tabulate_messages
from seaken.ais.schema import REJECTED, Batch
from seaken.tabular.times import DATE_ORDER_HINT, TimeParser

CHUNK_BYTES, CHUNK_LINES = 8 << 20, 500_000
BLOCK_LINES = 4096
"""Lines that go through the line-level passes together, while they are in the CPU's cache."""
MAX_REJECTED_TEXT_BYTES = 1000
_REASON = pl.Series([REASONS.get(code) for code in Outcome])


class NmeaDecoder:
    """Decoder for one log or feed.

    The output does not depend on how the input is chunked, with one exception: evidence about the
    log (a faulty clock, the date order, that it has signal levels) does not reach earlier chunks.

    Counts refer to sentences, and to lines without a sentence. `keep_rejected` fills
    `Batch.rejected`. `day_first` disambiguates dates such as 01/02/2024. `previous_time` is the
    last time before this log, which selects the occurrence of a repeated local hour at its start.
    """

    def __init__(
        self,
        timezone: str = "UTC",
        keep_rejected: bool = False,
        day_first: bool | None = None,
        previous_time: datetime | None = None,
        fold: int = 0,
    ) -> None:
        self._keep_rejected = keep_rejected
        self._time_parser = TimeParser(
            timezone,
            "the log's timestamps",
            day_first,
            date_order_hint=DATE_ORDER_HINT,
            last_time=previous_time,
            fold=fold,
        )
        self._metadata = MetadataReader(self._time_parser)
        self._line, self._text = 1, bytearray()
        self._fragments = np.empty(0, SENTENCE)
        self._fragment_text = b""
        self._unfinished_line = b""
        self._buffers: dict[str, np.ndarray] = {}

    def feed(self, data: bytes | memoryview) -> Batch:
        """Decode `data`. An incomplete last line and incomplete messages stay buffered."""
        return Batch.join(self.iter_batches(data))

    def iter_batches(self, data: bytes | memoryview) -> Iterator[Batch]:
        """Decode like `feed`, but yield one batch per chunk, and at least one."""
        for start in range(0, max(len(data), 1), CHUNK_BYTES):
            yield from self._decode_chunk(memoryview(data)[start : start + CHUNK_BYTES])

    def finish(self) -> Batch:
        """Flush the buffered line and fragments at the end of the input."""
        if not (self._unfinished_line or len(self._fragments)):
            return Batch()
        is_terminated = self._unfinished_line[-1:] in (b"", b"\n")
        return Batch.join(self._decode_chunk(b"" if is_terminated else b"\n", is_last=True))

    def _get_buffer(self, name: str, length: int, dtype: DTypeLike) -> np.ndarray:
        """Return a reused array: allocating one per chunk costs as much as the decoding."""
        if name not in self._buffers or len(self._buffers[name]) < length:
            self._buffers[name] = np.zeros(length * 5 // 4, dtype)
        return self._buffers[name][:length]

    def _load_text(self, chunk: bytes | memoryview) -> tuple[Bytes, int, int, bool]:
        """Copy the buffered fragments, the unfinished line and `chunk` into one padded buffer.

        Returns:
            The buffer, its used size, the end of what can be decoded, and whether it has JSON.
        """
        start, buffered = len(self._fragment_text), self._fragment_text + self._unfinished_line
        stop = size = len(buffered) + len(chunk)
        if len(self._text) < size + PADDING_BYTES:
            self._text = bytearray(size + MAX_LINE_BYTES)
        view = memoryview(self._text)
        view[: len(buffered)], view[len(buffered) : size] = buffered, chunk
        if has_json := self._text.find(b"{", start, size) >= 0:
            size = normalize_json(self._text, start, size)
            stop = find_open_object(self._text, start, size)
        view[size : size + PADDING_BYTES] = bytes(PADDING_BYTES)
        return np.frombuffer(view, np.uint8)[: size + PADDING_BYTES], size, stop, has_json

    def _decode_chunk(self, chunk: bytes | memoryview, is_last: bool = False) -> Iterator[Batch]:
        while True:
            text, size, stop, has_json = self._load_text(chunk)
            sentences, tail_start = self._read_sentences(text, size if is_last else stop, has_json)
            chunk = text[tail_start:size].tobytes()
            if len(sentences) - len(self._fragments) < CHUNK_LINES:
                break
            self._unfinished_line = b""
            yield self._decode_sentences(text, sentences, False)
        # Truncate an overlong line, but keep it over the limit and keep its last byte (maybe CR).
        self._unfinished_line = chunk[: MAX_LINE_BYTES + 1] + chunk[MAX_LINE_BYTES + 1 :][-1:]
        yield self._decode_sentences(text, sentences, is_last)

    def _read_sentences(self, text: Bytes, stop: int, has_json: bool) -> tuple[Records, int]:
        """Return the buffered fragments and new sentences, and the first unread line's offset."""
        first, pos = len(self._fragments), len(self._fragment_text)
        capacity = first + min(stop, CHUNK_LINES + MAX_SENTENCES_PER_LINE)
        sentences = self._get_buffer("sentences", capacity, SENTENCE)
        sentences[:first] = self._fragments
        end, all_flags = first, 0
        while (max_count := first + CHUNK_LINES - end) > 0:
            # A JSON object must not span blocks.
            max_count = max_count if has_json else min(max_count, BLOCK_LINES)
            count, pos, self._line, flags = split_sentences(
                text, pos, stop, self._line, sentences[end:], max_count
            )
            self._metadata.read_lines(text, sentences[end : end + count], flags, has_json)
            end, all_flags = end + count, all_flags | flags
            if count < max_count:
                break
        if end > first:
            self._metadata.resolve_chunk(text, sentences[:end], first, all_flags)
        return sentences[:end], pos

    def _decode_sentences(self, text: Bytes, sentences: Records, is_last: bool) -> Batch:
        messages = self._get_buffer("messages", len(sentences), MESSAGE)
        symbols = self._get_buffer("symbols", len(sentences), (np.uint8, MAX_SYMBOLS))
        ready = (
            sentences[:-1] if not is_last and self._metadata.awaits_signal(sentences) else sentences
        )
        count = join_fragments(text, ready, np.empty(MAX_PENDING, np.int32), messages, symbols)
        batch, results = Batch(), np.empty(0, np.int8)
        if count:
            stations = self._metadata.stations.names
            batch, results = tabulate_messages(messages[:count], symbols[:count], stations)
        outcome, totals = np.empty(len(sentences), np.int8), np.zeros(len(Outcome), np.int64)
        collect_outcomes(sentences, results, is_last, outcome, totals)
        pending = np.flatnonzero(outcome == Outcome.FRAGMENT.value)
        self._buffer_fragments(text, sentences.take(pending))
        batch.counts = _build_counts(totals.tolist())
        if self._keep_rejected and batch.counts.rejected:
            batch.rejected = _list_rejected(text, sentences, outcome)
        return separate_non_ships(batch)

    def _buffer_fragments(self, text: Bytes, fragments: Records) -> None:
        """Copy the fragments of incomplete messages and rebase their offsets to the copy."""
        spans = fragments[["start", "end"]].tolist()
        self._fragment_text = b"".join(text[start:end].tobytes() for start, end in spans)
        shift = np.cumsum(fragments["end"] - fragments["start"]) - fragments["end"]
        for name in ("start", "end"):
            fragments[name] += shift
        self._fragments = fragments


def _build_counts(totals: list[int]) -> Counts:
    kept, rejected = (
        Counter({label: totals[code] for code, label in labels.items() if totals[code]})
        for labels in (KEPT, REASONS)
    )
    return Counts(sum(totals) - totals[Outcome.FRAGMENT], kept, rejected)


def _list_rejected(text: Bytes, sentences: Records, outcome: NDArray[np.int8]) -> pl.DataFrame:
    rows = np.flatnonzero(outcome >= min(REASONS))
    starts = sentences["start"][rows]
    ends = np.minimum(sentences["end"][rows], starts + MAX_REJECTED_TEXT_BYTES)
    joined = np.empty((ends - starts).sum() + len(rows), np.uint8)
    copy_lines(text, starts, ends, joined)
    reasons, lines = _REASON.gather(outcome[rows]), split_lines(joined)
    return pl.DataFrame([sentences["line"][rows], reasons, lines], REJECTED, orient="col")
