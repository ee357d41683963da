"""Splitting and merging of input into chunks of bounded size, for fast parsing."""

import io
import mmap
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import polars as pl

from seaken.errors import SeakenError

CHUNK_BYTES = 24 << 20
CHUNK_ROWS = 500_000
MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 2000
_COMPRESSION_MAGIC = re.compile(rb"x[\x01^\x9c\xda]|\x1f\x8b|\(\xb5")
"""Polars would try to decompress a chunk that starts with one of these prefixes."""


class UnsupportedFileError(SeakenError):
    """A file is not the requested kind of table. Directory readers may skip such files."""


class ColumnMatcher(Protocol):
    """Matches a header against the columns that a reader requires."""

    def count_missing(self, names: Sequence[str]) -> int:
        """Return the number of required columns that are not in `names`."""

    def select_dtypes(self, names: Sequence[str]) -> Mapping[str, type[pl.DataType]]:
        """Return the columns of `names` to parse, each with its expected dtype."""

    def name_columns(self, first_row: Sequence[str]) -> Sequence[str] | None:
        """Return the column names of a table with no header, or None if it must have one."""


@dataclass
class ParsedChunk:
    """One row per line or record of a chunk. Columns keep the dtypes of the source file."""

    table: pl.DataFrame
    names: Sequence[str]
    """All column names, including those of unparsed columns."""
    row_errors: dict[int, str] = field(default_factory=dict)
    """The rejection reason for each row index that could not be split into cells."""


@dataclass
class Chunk:
    """Complete lines, or a frame, from one file or from several small files."""

    name: str
    format: Any
    """Chunks of equal format can be merged. Table formats implement `parse_chunk`."""
    body: Any
    row_count: int
    first_line: int = 1
    is_continuation: bool = False
    """Whether the previous chunk came from the same file."""
    merged_files: tuple[tuple[str, int], ...] = ()
    """The name and row count of each file, if there are several."""
    fold: int | None = None
    """For a file that starts in the hour that repeats when DST ends, 0 or 1. It is not merged."""

    @property
    def files(self) -> tuple[tuple[str, int], ...]:
        return self.merged_files or ((self.name, self.row_count),)

    def read_lines(self) -> pl.Series:
        if isinstance(self.body, pl.DataFrame):
            return pl.Series(map(str, self.body.iter_rows()), dtype=pl.String)
        return pl.read_lines(self.body.decode(errors="replace").encode()).to_series()


def check_column_count(name: str, names: Sized) -> None:
    if len(names) > MAX_COLUMNS:
        raise UnsupportedFileError(
            f"{name}: this has over {MAX_COLUMNS:,} columns. A table has a row for each record"
        )


def read_line_blocks(name: str, stream: io.BufferedReader) -> Iterator[bytes]:
    """Yield blocks of complete lines. Only the last block can lack a line terminator."""
    head, buffered_size = stream.peek(), 0
    uses_cr = b"\r" in head and b"\n" not in head
    terminator = b"\r" if uses_cr else b"\n"
    # All reads reuse one anonymous mapping; a small file touches only its first pages.
    buffer = mmap.mmap(-1, MAX_LINE_BYTES + CHUNK_BYTES)
    while size := stream.readinto(memoryview(buffer)[buffered_size : buffered_size + CHUNK_BYTES]):
        size += buffered_size
        block_end = buffer.rfind(terminator, 0, size) + 1 if stream.peek(1) else size
        block = buffer[:block_end].replace(terminator, b"\n") if uses_cr else buffer[:block_end]
        buffered_size = size - block_end
        if buffered_size > MAX_LINE_BYTES or _has_long_line(block):
            raise SeakenError(f"{name}: a line is over {MAX_LINE_BYTES >> 20} MB long")
        buffer.move(0, block_end, buffered_size)
        if block:
            yield block


def _has_long_line(block: bytes) -> bool:
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        start = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            return True
    return False


def make_line_chunks(
    name: str, chunk_format: object, blocks: Iterable[bytes], first_line: int = 1
) -> Iterator[Chunk]:
    """Yield chunks from `blocks` of complete lines, numbering the lines from `first_line`."""
    is_continuation = False
    for block in blocks:
        for body, row_count in _split_by_row_limit(block):
            if not body.isspace():
                safe_body = b" " + body if _COMPRESSION_MAGIC.match(body) else body
                yield Chunk(name, chunk_format, safe_body, row_count, first_line, is_continuation)
                is_continuation = True
            first_line += row_count


def count_lines(text: bytes | memoryview) -> int:
    """Count the line feeds. NumPy is used only where its speed outweighs its import time."""
    if len(text) < CHUNK_BYTES // 2:
        return bytes(text).count(b"\n")
    import numpy as np

    slices = np.array_split(np.frombuffer(text, np.uint8), 64)
    return int(sum(np.count_nonzero(byte_slice == ord("\n")) for byte_slice in slices))


def _split_by_row_limit(block: bytes) -> Iterator[tuple[bytes, int]]:
    row_count = count_lines(block) + (not block.endswith(b"\n"))
    middle = block.rfind(b"\n", 0, len(block) // 2) + 1
    if row_count > CHUNK_ROWS and middle and not block.isspace():
        yield from _split_by_row_limit(block[:middle])
        yield from _split_by_row_limit(block[middle:])
    elif block:
        yield block, row_count


def merge_small_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Merge consecutive small files of equal format, so that they are parsed in one call."""
    batch: list[Chunk] = []
    size = row_count = 0
    for chunk in chunks:
        if batch and not _can_merge(batch[0], chunk):
            yield _concat_chunks(batch)
            batch, size, row_count = [], 0, 0
        batch.append(chunk)
        row_count += chunk.row_count
        size += len(chunk.body) if isinstance(chunk.body, bytes) else 0
        if size > CHUNK_BYTES // 2 or row_count > CHUNK_ROWS // 2:
            yield _concat_chunks(batch)
            batch, size, row_count = [], 0, 0
    if batch:
        yield _concat_chunks(batch)


def _can_merge(first: Chunk, chunk: Chunk) -> bool:
    is_whole = not (first.is_continuation or chunk.is_continuation)
    return is_whole and first.fold is chunk.fold is None and chunk.format == first.format


def _concat_chunks(batch: list[Chunk]) -> Chunk:
    if len(batch) == 1:
        return batch[0]
    bodies = [chunk.body for chunk in batch]
    if isinstance(bodies[0], bytes):
        body: Any = b"".join(text if text.endswith(b"\n") else text + b"\n" for text in bodies)
    else:
        body = pl.concat(bodies, rechunk=True)
    name = f"{batch[0].name} and the {len(batch) - 1:,} files after it"
    row_count = sum(chunk.row_count for chunk in batch)
    files = tuple((chunk.name, chunk.row_count) for chunk in batch)
    return replace(batch[0], name=name, body=body, row_count=row_count, merged_files=files)
