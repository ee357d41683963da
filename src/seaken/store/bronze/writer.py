"""Writing to bronze the bytes of an input that are not stored yet.

A segment's ID hashes its bytes and the previous ID, so it identifies the entire input up to its
end. Files are therefore identified by content, regardless of name or compression, and a log that
has grown continues its existing chain.
"""

import io
import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from xxhash import xxh3_128

from seaken.store.bronze.segments import (
    PACK_PREFIX,
    PREFIX_BYTES,
    PREFIX_LENGTH,
    SEGMENT_BYTES,
    Bronze,
    IndexEntry,
    PackMember,
    ReadOptions,
    Segment,
    SegmentIndex,
)
from seaken.tabular.chunks import count_lines

log = logging.getLogger(__name__)


@dataclass
class BronzeWriter:
    bronze: Bronze
    index: SegmentIndex
    feed: str
    thin_s: int | None
    options: ReadOptions
    writer: str
    prepare_store: Callable[[], object]
    """Called before the first write, so that rejected input creates no store."""
    _is_registered: bool = False

    def write_stream(
        self,
        source: str,
        stream: io.BufferedReader,
        is_table: bool,
        validate: Callable[[memoryview], None],
    ) -> str | None:
        """Store the new bytes of `stream`, and return its log ID (None if it is empty).

        `validate` receives the first segment of a new log, and may raise to reject it.
        """
        previous: Segment | None = None
        buffer, at_eof, line_count = memoryview(b""), False, 0
        while True:
            if not at_eof:
                chunk = stream.read(SEGMENT_BYTES - len(buffer))
                buffer = memoryview(b"".join((buffer, chunk)) if buffer else chunk)
                at_eof = len(buffer) < SEGMENT_BYTES or not stream.peek()
            if not buffer:
                return previous.log if previous else None
            previous_id = previous.id if previous else self._chain_seed
            candidates = self._find_candidates(previous, previous_id, buffer)
            if match_name := _find_longest_match(candidates, previous_id, buffer):
                segment = self.bronze.read_header(match_name)
                self._warn_on_timezone_mismatch(source, segment)
            elif at_eof and (superset := self._find_superset(candidates, previous, buffer)):
                return superset.log
            else:
                if previous is None:
                    validate(buffer)
                segment = self._make_segment(previous, previous_id, buffer, source, is_table)
                segment = replace(segment, lines_before=line_count, is_last=at_eof)
                self._store_segment(segment, buffer)
            line_count += count_lines(buffer[: segment.size])
            previous, buffer = segment, buffer[segment.size :]

    def identify_log(self, data: bytes) -> tuple[str, bool]:
        """Return the ID of `data` as one segment, and whether a version of it may be stored."""
        view = memoryview(data)
        has_version = _hash_prefix(self._chain_seed, view) in self.index.by_prefix or bool(
            _find_longest_match(self.index.by_prefix.get("", []), self._chain_seed, view)
        )
        return _hash_segment(self._chain_seed, view), has_version

    def write_pack(self, members: list[PackMember], data: bytes) -> str:
        """Store `data`, the concatenation of the new logs `members`, and return its log ID."""
        source = f"{members[0].source} and the {len(members) - 1:,} files after it"
        segment = self._make_segment(None, self._chain_seed, memoryview(data), source, False)
        log_id = PACK_PREFIX + segment.id[:12]
        segment = replace(segment, log=log_id, is_last=True, members=[*map(list, members)])
        self._store_segment(segment, memoryview(data))
        return log_id

    @cached_property
    def packed_logs(self) -> dict[str, str]:
        """The log ID of the pack that contains each member ID, as of the first access."""
        packs = map(self.bronze.read_header, (e.name for e in self.index.by_prefix[PACK_PREFIX]))
        return {PackMember(*fields).id: pack.log for pack in packs for fields in pack.members}

    def _store_segment(self, segment: Segment, data: memoryview) -> None:
        if not self._is_registered:
            self.prepare_store()
            self.bronze.feeds.register_feed(self.feed, self.thin_s, self.options.timezone)
            self._is_registered = True
        self.bronze.write_segment(segment, data)
        self.index.add_name(segment.name)

    @cached_property
    def _chain_seed(self) -> str:
        """The previous ID of a first segment. Other filters or encodings give another log."""
        fields = asdict(replace(self.options, timezone=""))
        del fields["fold"]
        if fields["encoding"] == ReadOptions.encoding:  # format 1 hashed no encoding
            del fields["encoding"]
        return json.dumps([self.feed, fields], sort_keys=True)

    def _find_candidates(
        self, previous: Segment | None, previous_id: str, buffer: memoryview
    ) -> list[IndexEntry]:
        if previous:
            return self.index.find_successors(previous)
        prefixes = (_hash_prefix(previous_id, buffer), "")
        return [entry for prefix in prefixes for entry in self.index.by_prefix.get(prefix, [])]

    def _find_superset(
        self, candidates: list[IndexEntry], previous: Segment | None, remainder: memoryview
    ) -> Segment | None:
        """Return a stored segment that starts with `remainder`, as when ingesting an old backup."""
        for name, size, _ in candidates:
            if size >= PREFIX_BYTES or previous:
                segment = self.bronze.read_header(name)
                is_child = segment.parent == (previous.name if previous else None)
                if (
                    is_child
                    and size > len(remainder)
                    and remainder == self.bronze.read_segment(name)[: len(remainder)]
                ):
                    return segment
        return None

    def _make_segment(
        self,
        previous: Segment | None,
        previous_id: str,
        data: memoryview,
        source: str,
        is_table: bool,
    ) -> Segment:
        segment_id = _hash_segment(previous_id, data)
        return Segment(
            log=previous.log if previous else _hash_prefix(previous_id, data) + segment_id[:12],
            offset=previous.offset + previous.size if previous else 0,
            size=len(data),
            id=segment_id,
            parent=previous.name if previous else None,
            lines_before=0,
            is_last=False,
            is_table=previous.is_table if previous else is_table,
            feed=self.feed,
            source=source,
            arrived=datetime.now(UTC).isoformat(),
            reading=previous.reading if previous else self.options,
            writer=self.writer,
        )

    def _warn_on_timezone_mismatch(self, source: str, stored: Segment) -> None:
        if stored.parent is None and stored.reading.timezone != self.options.timezone:
            log.warning(
                f"{source}: first ingested with --timezone {stored.reading.timezone}, which it "
                "keeps. To change that, run: seaken store rebuild --feed NAME --timezone ZONE"
            )


def _hash_segment(previous_id: str, data: memoryview) -> str:
    digest = xxh3_128(previous_id.encode())
    digest.update(data)
    return digest.hexdigest()


def _hash_prefix(previous_id: str, data: memoryview) -> str:
    return _hash_segment(previous_id, data[:PREFIX_BYTES])[:PREFIX_LENGTH]


def _find_longest_match(
    entries: list[IndexEntry], previous_id: str, data: memoryview
) -> str | None:
    """Return the name of the longest candidate that is a prefix of `buffer`, in one pass."""
    digest, hashed_size, match_name = xxh3_128(previous_id.encode()), 0, None
    for candidate in sorted(entries, key=lambda candidate: candidate.size):
        if candidate.size > len(data):
            break
        digest.update(data[hashed_size : candidate.size])
        hashed_size = candidate.size
        if digest.hexdigest() == candidate.id:
            match_name = candidate.name
    return match_name
