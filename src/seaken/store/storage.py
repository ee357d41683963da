"""Atomic file operations on a disk or in S3. File names use `/` on every platform."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from time import time
from typing import Any, Protocol

from seaken.errors import SeakenError, build_extra_error
from seaken.files import PathLike, write_atomically
from seaken.store.marker import is_remote

GRACE_PERIOD = timedelta(hours=1)
"""How long an unreferenced file is retained, in case a writer or reader still uses it."""
_BLOCK_BYTES = 8 << 20


class Storage(Protocol):
    """The file system of a store. A missing file raises `FileNotFoundError`."""

    uri: str
    options: dict[str, str] | None
    """The `storage_options` with which Polars and Delta Lake access the same files."""

    def read_file(self, name: str, size: int | None = None) -> bytes:
        """Return a file's content, or its first `size` bytes."""

    def read_if_exists(self, name: str, size: int | None = None) -> bytes | None:
        """Like `read_file`, but return None if the file does not exist."""
        try:
            return self.read_file(name, size)
        except FileNotFoundError, NotADirectoryError:
            return None

    def read_json(self, name: str) -> dict[str, Any]:
        """Return a JSON file's fields, or an empty dict if the file does not exist."""
        try:
            return dict(json.loads(self.read_if_exists(name) or "{}"))
        except ValueError, TypeError:
            raise make_damaged_error(f"{self.uri}/{name}") from None

    def write_file(self, name: str, data: bytes) -> None:
        """Write or replace a file."""

    def create_file(self, name: str, data: bytes) -> None:
        """Write a file unless it exists."""

    def upload_file(self, name: str, source: Path) -> None:
        """Write or replace a file with a copy of a local one."""

    def list_files(self, directory: str) -> list[str]:
        """Return the sorted relative paths of all files below `directory`."""

    def delete_file(self, name: str) -> None:
        """Delete a file, if it exists."""

    def move_file(self, name: str, target: str) -> None:
        """Rename a file, and reset its modification time."""

    def iter_blocks(self, name: str) -> Iterator[bytes]:
        """Yield a file's content in bounded memory."""

    def delete_directory(self, directory: str) -> None:
        for name in self.list_files(directory):
            self.delete_file(f"{directory}/{name}")

    def delete_partial_files(self, directory: str) -> None:
        """Delete the partial files that killed writers left below `directory`."""


def make_damaged_error(path: PathLike) -> SeakenError:
    return SeakenError(f"{path}: damaged. Restore it from a backup")


def open_storage(path: PathLike) -> Storage:
    return S3Storage(os.fspath(path)) if is_remote(path) else DiskStorage(Path(path))


def fsync_path(path: Path) -> None:
    """Make a file, or a directory's entries, durable across a power failure."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_expired(path: Path) -> bool:
    """Return whether `path` exists and was last modified over `GRACE_PERIOD` ago."""
    try:
        return path.stat().st_mtime < time() - GRACE_PERIOD.total_seconds()
    except FileNotFoundError:
        return False


class DiskStorage(Storage):
    options: dict[str, str] | None = None

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.uri = str(self.root)

    def read_file(self, name: str, size: int | None = None) -> bytes:
        with (self.root / name).open("rb") as file:
            return file.read(size)

    def write_file(self, name: str, data: bytes) -> None:
        with self._replace_atomically(name) as partial_path:
            partial_path.write_bytes(data)

    def create_file(self, name: str, data: bytes) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as directory:
            partial_path = Path(directory) / path.name
            partial_path.write_bytes(data)
            fsync_path(partial_path)
            with suppress(FileExistsError):
                os.link(partial_path, path)

    def upload_file(self, name: str, source: Path) -> None:
        with self._replace_atomically(name) as partial_path:
            shutil.copyfile(source, partial_path)

    def list_files(self, directory: str) -> list[str]:
        top = str(self.root / directory)
        return sorted(
            f"{parent}/{name}"[len(top) + 1 :].replace(os.sep, "/")
            for parent, _, names in os.walk(top)
            for name in names
            if not name.startswith(".")
        )

    def delete_file(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def move_file(self, name: str, target: str) -> None:
        path = self.root / target
        path.parent.mkdir(parents=True, exist_ok=True)
        os.utime(self.root / name)
        (self.root / name).replace(path)
        fsync_path(path.parent)

    def iter_blocks(self, name: str) -> Iterator[bytes]:
        with (self.root / name).open("rb") as file:
            while block := file.read(_BLOCK_BYTES):
                yield block

    def delete_directory(self, directory: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / directory)
        with suppress(OSError):  # the parent, if it is now empty
            (self.root / directory).parent.rmdir()

    def delete_partial_files(self, directory: str) -> None:
        for partial_path in (self.root / directory).rglob(".partial-*"):
            with suppress(OSError):
                if is_expired(partial_path):
                    partial_path.unlink()

    @contextmanager
    def _replace_atomically(self, name: str) -> Iterator[Path]:
        path = self.root / name
        try:
            with write_atomically(path) as partial_path:
                yield partial_path
                fsync_path(partial_path)
        except OSError as error:  # the error of a failed write has no filename
            raise OSError(error.errno, error.strerror, str(path)) from None
        fsync_path(path.parent)


class S3Storage(Storage):
    """Credentials, region and endpoint come from the usual `AWS_` environment variables."""

    def __init__(self, uri: str) -> None:
        self.uri = uri.rstrip("/")
        self._allow_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
        self.options = {"aws_allow_http": "true"} if self._allow_http else None
        try:
            from obstore.store import S3Store
        except ImportError:
            raise build_extra_error("cluster", "A store in S3") from None
        with self._translate_errors():
            self._bucket: Any = S3Store.from_url(
                self.uri, client_options={"allow_http": self._allow_http}
            )

    def read_file(self, name: str, size: int | None = None) -> bytes:
        with self._translate_errors():
            options = {} if size is None else {"range": (0, size)}
            return bytes(self._bucket.get(name, options=options).bytes())

    def write_file(self, name: str, data: bytes) -> None:
        with self._translate_errors():
            self._bucket.put(name, data, use_multipart=False)

    def create_file(self, name: str, data: bytes) -> None:
        from obstore.exceptions import AlreadyExistsError

        with self._translate_errors(), suppress(AlreadyExistsError):
            self._bucket.put(name, data, mode="create")

    def upload_file(self, name: str, source: Path) -> None:
        with self._translate_errors():
            self._bucket.put(name, source)

    def list_files(self, directory: str) -> list[str]:
        with self._translate_errors():
            return sorted(
                f["path"][len(directory) + 1 :] for f in self._bucket.list(directory).collect()
            )

    def delete_file(self, name: str) -> None:
        with self._translate_errors():
            self._bucket.delete(name)

    def move_file(self, name: str, target: str) -> None:
        with self._translate_errors():
            self._bucket.rename(name, target)

    def iter_blocks(self, name: str) -> Iterator[bytes]:
        with self._translate_errors():
            yield from map(bytes, self._bucket.get(name).stream(_BLOCK_BYTES))

    def delete_partial_files(self, directory: str) -> None:
        """Do nothing: S3 never exposes partial files."""

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except BaseError as error:
            raise SeakenError(f"{self.uri}: {str(error).splitlines()[0]}") from None
