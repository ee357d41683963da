"""Decompressed streams of the plain or compressed files at a path or on standard input."""

import bz2
import io
import logging
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from seaken.errors import SeakenError
from seaken.files import STORE_MARKER, PathLike
from seaken.tabular.shapefiles import bundle_shapefile, find_sidecars, is_shapefile

log = logging.getLogger(__name__)

BASE_LIMIT_BYTES = 128 << 20
MAX_COMPRESSION_RATIO = 200
"""Output limit per compressed byte, on top of `BASE_LIMIT_BYTES`. AIS data needs about 30."""
MAX_READ_AHEAD_BYTES = 1 << 30
"""How much of an input above that ratio is decompressed to a temporary file before parsing."""
MAX_NESTING = 3
HEAD_BYTES = 64 << 10
"""The buffer size of a member, and so the most bytes that `peek` returns."""

Member = tuple[str, io.BufferedReader]

_READ_ERRORS: Any = (
    EOFError,
    OSError,
    zlib.error,
    isal_zlib.error,
    zstd.ZstdError,
    zipfile.BadZipFile,
    lzma.LZMAError,
)
_STDIN = "standard input"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": igzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # pzstd's leading skippable frame
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_COMPRESSED = tuple(_DECOMPRESSORS)
_HOLE = bytes(8)
"""The start of a log that its writer went on with after logrotate's `copytruncate`."""


def open_members(path: PathLike, name: str | None = None) -> Iterator[Member]:
    """Yield each file at `path` as a name and a stream that is valid until the next is yielded.

    A spreadsheet is one member. So is a shapefile, as a zip of its files.

    Args:
        path: A file, a directory (see `walk_files`), or `-` for standard input.
        name: The name to report instead of `path`, when that is a temporary file.
    """
    if os.fspath(path) == "-":
        yield from _decompress_input(_STDIN, sys.stdin.buffer)
        return
    if not Path(path).exists():
        raise SeakenError(f"{path}: no such file or directory")
    for file in walk_files(Path(path)) if Path(path).is_dir() else [Path(path)]:
        if is_shapefile(file.name):
            siblings = [str(sibling) for sibling in file.parent.iterdir()]
            yield from bundle_shapefile(name or str(file), str(file), siblings, _open_binary)
            continue
        with file.open("rb", buffering=HEAD_BYTES) as stream:
            yield from _decompress_input(name or str(file), stream)


def _open_binary(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Return whether `archive` is an Office or OpenDocument file."""
    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


@contextmanager
def open_seekable(stream: io.BufferedReader) -> Iterator[IO[bytes]]:
    """Yield `stream` as a seekable file, for formats whose index is at the end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.NamedTemporaryFile(prefix="seaken-") as temporary_file:
        shutil.copyfileobj(stream, temporary_file)
        temporary_file.seek(0)
        yield temporary_file


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "~$"))


def walk_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files under `directory` sorted by name.

    Hidden files, stores and the sidecar files of shapefiles are skipped.
    """
    if directory.resolve() in ancestors:  # a symbolic link cycle
        return
    entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    sidecars = find_sidecars([entry.name for entry in entries])
    for entry in entries:
        if _is_hidden(entry.name) or entry.name in sidecars:
            continue
        if entry.is_dir() and Path(entry, STORE_MARKER).is_file():  # its layers duplicate rows
            log.info("skipped the store %s. To read a store, pass its path", entry.path)
        elif entry.is_dir():
            yield from walk_files(Path(entry), (*ancestors, directory.resolve()))
        elif entry.is_file():
            yield Path(entry)


class DecompressionLimit:
    """The number of decompressed bytes that one input may still produce, over all its members."""

    def __init__(self, name: str, compressed_bytes: int) -> None:
        self.name = name
        self.remaining_bytes = BASE_LIMIT_BYTES + MAX_COMPRESSION_RATIO * compressed_bytes

    def consume_bytes(self, size: int) -> None:
        self.remaining_bytes -= size
        if self.remaining_bytes < 0:
            raise SeakenError(
                f"{self.name}: decompresses to over {MAX_COMPRESSION_RATIO} times its size, "
                "which AIS data does not. If you trust the file, decompress it first"
            )


class _LimitedStream(io.RawIOBase):
    """Charges each byte read to `limit`, and reports corrupt input as a `SeakenError`."""

    def __init__(
        self, name: str, source: Any, limit: DecompressionLimit, cost_per_byte: int
    ) -> None:
        self.name, self.source, self.limit, self.cost_per_byte = name, source, limit, cost_per_byte
        self.spill: Any = io.BytesIO()

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self.spill.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        if size := self.spill.readinto(buffer):
            return size
        size = self._read_source(buffer)
        if size and self.cost_per_byte > 0 and self.limit.remaining_bytes < BASE_LIMIT_BYTES:
            self._read_ahead()
        return size

    def _read_ahead(self) -> None:
        """Check the limit before parsing, since decompression is cheaper than parsing."""
        self.spill.close()
        self.spill, block = tempfile.TemporaryFile(), memoryview(bytearray(1 << 20))  # noqa: SIM115
        margin = 2 * BASE_LIMIT_BYTES  # more than one compressed read adds
        while self.spill.tell() < MAX_READ_AHEAD_BYTES and self.limit.remaining_bytes < margin:
            if not self.spill.write(block[: self._read_source(block)]):
                break
        self.spill.seek(0)

    def _read_source(self, buffer: Any) -> int:
        try:
            size: int = self.source.readinto(buffer)
        except _READ_ERRORS as error:
            raise _make_corruption_error(self.name, error) from None
        self.limit.consume_bytes(self.cost_per_byte * size)
        return size


def _make_corruption_error(name: str, error: Exception) -> SeakenError:
    return SeakenError(f"{name}: the file is truncated or corrupt ({error}). Download it again")


def _limit_stream(
    name: str, source: Any, limit: DecompressionLimit, cost_per_byte: int = 1
) -> io.BufferedReader:
    return io.BufferedReader(_LimitedStream(name, source, limit, cost_per_byte), HEAD_BYTES)


def _decompress_input(name: str, stream: Any) -> Iterator[Member]:
    if name == _STDIN or not stream.seekable() or stream.peek().startswith(_COMPRESSED):
        limit = DecompressionLimit(name, 0)  # grows as compressed bytes are read
        stream = _limit_stream(name, stream, limit, cost_per_byte=-MAX_COMPRESSION_RATIO)
    else:
        limit = DecompressionLimit(name, os.fstat(stream.fileno()).st_size)
    return _decompress_stream(name, stream, limit, 0)


def _decompress_stream(
    name: str, stream: io.BufferedReader, limit: DecompressionLimit, depth: int
) -> Iterator[Member]:
    head = stream.peek()
    if head.startswith(_HOLE):
        while (head := stream.peek()).startswith(b"\0"):
            stream.read(len(head) - len(head.lstrip(b"\0")))
        yield name, _limit_stream(name, stream, limit, cost_per_byte=0)
    elif not head.startswith((*_COMPRESSED, *_ZIP)):
        yield name, stream
    elif depth == MAX_NESTING:
        raise SeakenError(f"{name}: compressed over {MAX_NESTING} times. Decompress it first")
    elif head.startswith(_ZIP):
        yield from _open_zip_members(name, stream, limit, depth)
    else:
        magic = next(magic for magic in _DECOMPRESSORS if head.startswith(magic))
        with _DECOMPRESSORS[magic](stream, "rb") as inner:
            yield from _decompress_stream(name, _limit_stream(name, inner, limit), limit, depth + 1)


def _open_zip_members(
    name: str, stream: io.BufferedReader, limit: DecompressionLimit, depth: int
) -> Iterator[Member]:
    with open_seekable(stream) as file:
        try:
            archive = zipfile.ZipFile(file)
            entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
            limit.consume_bytes(sum(entry.file_size for entry in entries))  # zipfile enforces these
            if is_workbook(archive):
                with Path(file.name).open("rb") as workbook:
                    yield name, workbook
                return
            names = archive.namelist()
            sidecars = find_sidecars(names)
            for entry in entries:
                is_hidden = any(map(_is_hidden, Path(entry.filename).parts))
                if entry.is_dir() or is_hidden or entry.filename in sidecars:
                    continue
                member_name = f"{name}/{entry.filename}"
                if is_shapefile(entry.filename):
                    yield from bundle_shapefile(member_name, entry.filename, names, archive.open)
                    continue
                with archive.open(entry) as inner:
                    decompressed = _limit_stream(member_name, inner, limit, cost_per_byte=0)
                    yield from _decompress_stream(member_name, decompressed, limit, depth + 1)
        except _READ_ERRORS as error:
            raise _make_corruption_error(name, error) from None
        except RuntimeError as error:  # encryption, or an unsupported method such as Deflate64
            raise SeakenError(f"{name}: {error}. Extract it first") from None
