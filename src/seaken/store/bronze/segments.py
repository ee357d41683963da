"""Bronze: the bytes of every input, as chains of immutable segments.

A segment is one zstd file. Its header is in a leading skippable frame, so `zstd -dc` restores the
input and bronze needs no stored index.
"""

import json
import re
import struct
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple, Self

from xxhash import xxh3_64_hexdigest

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.box import Box
from seaken.store.bronze.feeds import Feeds
from seaken.store.silver.tables import Query
from seaken.store.storage import Storage, open_storage
from seaken.tabular.decompression import zstd

SEGMENT_BYTES = 32 << 20
PREFIX_BYTES, PREFIX_LENGTH = 256, 12
"""A log's ID starts with this many digits of a hash of its first bytes, to find its versions."""
PACK_PREFIX = "pack00000000"
"""Starts the log ID of a pack, instead of those digits."""
CACHED_SEGMENT_COUNT = 4
"""Cached uncompressed: a recent segment is usually decoded next, or is the context of the next."""

_SEGMENT_NAME = re.compile(r"[^/]+/\d+-\d+-\w+\.zst")
_SKIPPABLE = struct.Struct("<II")
_SKIPPABLE_MAGIC = 0x184D2A50
_HEADER_GUESS_BYTES = 16 << 10
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.hash_log: 13,
    zstd.CompressionParameter.checksum_flag: 1,
}


@dataclass(frozen=True)
class ReadOptions:
    """The options for decoding and filtering a log. `start` and `end` are ISO 8601."""

    timezone: str = "UTC"
    columns: dict[str, str] | None = None
    start: str | None = None
    end: str | None = None
    bbox: list[float] | None = None
    mmsi: list[int] | None = None
    encoding: str = "utf-8"
    fold: int = 0
    """1 if the log begins in the second occurrence of the hour that repeats in autumn."""

    def to_query(self) -> Query:
        """Return the filter that positions must pass to enter silver."""
        start, end = (datetime.fromisoformat(t) if t else None for t in (self.start, self.end))
        box = Box(*self.bbox) if self.bbox else None
        return Query(start, end, box, {"mmsi": self.mmsi} if self.mmsi else {})


class PackMember(NamedTuple):
    """One log of a pack. In the pack's bytes, a byte-order mark precedes it."""

    source: str
    size: int
    line_count: int
    id: str
    """The ID that the log would have as a segment of its own."""


@dataclass(frozen=True)
class Segment:
    """A byte range of one log or table. The field names are part of the stored format."""

    log: str
    offset: int
    size: int
    id: str
    parent: str | None
    """The name of the preceding segment."""
    lines_before: int
    is_last: bool
    """Whether the input ended here when it was read. It may have grown since."""
    is_table: bool
    feed: str
    source: str
    arrived: str
    reading: ReadOptions
    writer: str
    up: list[list[float]] = field(default_factory=list)
    """For a live feed, the intervals in which it was received, in Unix seconds."""
    members: list[list[Any]] = field(default_factory=list)
    """For a pack of small logs, the fields of each `PackMember`."""

    @property
    def is_live(self) -> bool:
        return self.log == self.writer

    @property
    def name(self) -> str:
        return f"{self.log}/{self.offset:015}-{self.size}-{self.id}.zst"

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**{**fields, "reading": ReadOptions(**fields["reading"])})


class IndexEntry(NamedTuple):
    name: str
    size: int
    id: str


class SegmentIndex:
    """A snapshot of the segment names, indexed by log and offset."""

    def __init__(self, names: list[str]) -> None:
        self.names: list[str] = []
        self.by_prefix: dict[str, list[IndexEntry]] = defaultdict(list)
        """First segments, by the start of their log ID, or by "" if shorter than `PREFIX_BYTES`."""
        self._by_start: dict[tuple[str, int], list[IndexEntry]] = defaultdict(list)
        for name in names:
            self.add_name(name)

    def add_name(self, name: str) -> None:
        offset, entry = parse_name(name)
        self.names.append(name)
        self._by_start[name.split("/", maxsplit=1)[0], offset].append(entry)
        if not offset:
            self.by_prefix[name[:PREFIX_LENGTH] if entry.size >= PREFIX_BYTES else ""].append(entry)

    def find_successors(self, segment: Segment) -> list[IndexEntry]:
        """Return the segments of the same log that start where `segment` ends."""
        return self._by_start.get((segment.log, segment.offset + segment.size), [])


class Bronze:
    def __init__(self, storage: Storage) -> None:
        self._storage, self.feeds = storage, Feeds(storage)
        self._cache: deque[tuple[str, memoryview]] = deque(maxlen=CACHED_SEGMENT_COUNT)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_bronze, (self._storage.uri,)

    def build_index(self) -> SegmentIndex:
        names = self._storage.list_files("bronze/logs")
        return SegmentIndex([name for name in names if _SEGMENT_NAME.fullmatch(name)])

    def write_segment(self, segment: Segment, data: bytes | memoryview) -> None:
        fields = vars(segment) | {"reading": asdict(segment.reading)}
        header = json.dumps(fields | {"checksum": _hash_header(fields)}).encode()
        prefix = _SKIPPABLE.pack(_SKIPPABLE_MAGIC, len(header)) + header
        compressed = zstd.compress(data, options=_COMPRESSION)
        self._storage.write_file(f"bronze/logs/{segment.name}", prefix + compressed)
        self._cache.append((segment.name, memoryview(data)))

    def write_header(self, segment: Segment) -> None:
        """Replace the header of a stored segment."""
        self.write_segment(segment, self.read_segment(segment.name))

    def read_header(self, name: str) -> Segment:
        try:
            prefix = self._storage.read_file(f"bronze/logs/{name}", _HEADER_GUESS_BYTES)
            end = _SKIPPABLE.size + _SKIPPABLE.unpack_from(prefix)[1]
            if end > len(prefix):
                prefix = self._storage.read_file(f"bronze/logs/{name}", end)
            fields = dict(json.loads(prefix[_SKIPPABLE.size : end]))
            checksum = fields.pop("checksum", None)  # format 1 has none
            segment = Segment.from_json(fields)
            if segment.name == name and checksum in (None, _hash_header(fields)):
                return segment
        except ValueError, KeyError, TypeError, struct.error, FileNotFoundError:
            pass
        raise self._make_damaged_error(name)

    def read_segment(self, name: str) -> memoryview:
        if (data := dict(self._cache).get(name)) is not None:
            return data
        try:
            compressed = memoryview(self._storage.read_file(f"bronze/logs/{name}"))
            compressed = compressed[_SKIPPABLE.size + _SKIPPABLE.unpack_from(compressed)[1] :]
            data = memoryview(zstd.decompress(compressed))
        except zstd.ZstdError, struct.error, FileNotFoundError:
            raise self._make_damaged_error(name) from None
        if len(data) != parse_name(name)[1].size:
            raise self._make_damaged_error(name)
        self._cache.append((name, data))
        return data

    def iter_ancestors(self, segment: Segment) -> Iterator[Segment]:
        """Yield the segments before `segment`, nearest first."""
        while segment.parent:
            segment = self.read_header(segment.parent)
            yield segment

    def copy_log(self, last: Segment, file: BinaryIO) -> None:
        """Write the original input to `file`, up to the end of the segment `last`."""
        for segment in reversed([last, *self.iter_ancestors(last)]):
            file.write(self.read_segment(segment.name))

    def find_children(self, segment: Segment, index: SegmentIndex) -> list[Segment]:
        successors = (self.read_header(entry.name) for entry in index.find_successors(segment))
        return [child for child in successors if child.parent == segment.name]

    def has_feed(self, feed: str) -> bool:
        return self.feeds.has_feed(feed)

    def get_thin_s(self, feed: str) -> int | None:
        """Return the feed's downsampling interval, or None if it keeps every report."""
        return self.feeds.read_settings(feed).thin_s

    def _make_damaged_error(self, name: str) -> SeakenError:
        return SeakenError(
            f"{self._storage.uri}/bronze/logs/{name}: damaged or missing. Restore it from a "
            "backup, or delete it and ingest its source again"
        )


def open_bronze(path: PathLike) -> Bronze:
    """Return the bronze layer at `path`, where there need not be a store yet."""
    return Bronze(open_storage(path))


def parse_name(name: str) -> tuple[int, IndexEntry]:
    """Return the offset and the index entry of the segment `name`."""
    offset, size, segment_id = name.split("/")[1].removesuffix(".zst").split("-")
    return int(offset), IndexEntry(name, int(size), segment_id)


def _hash_header(fields: dict[str, Any]) -> str:
    return xxh3_64_hexdigest(json.dumps(fields).encode())
