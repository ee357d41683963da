"""Opening and creating a store."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from seaken.errors import SeakenError
from seaken.files import STORE_MARKER, PathLike
from seaken.store.bronze.segments import Bronze
from seaken.store.marker import FORMAT_VERSION, is_remote
from seaken.store.silver.base import Silver
from seaken.store.silver.postgres import PostgresSilver, split_passwords
from seaken.store.silver.tables import ALL_TABLES
from seaken.store.storage import Storage, is_expired, make_damaged_error, open_storage

_GENERATED_DIRECTORIES = ("silver", "gold", "live", "rebuild")


class Store:
    """A store whose format version is supported. Instances can be pickled."""

    def __init__(self, path: PathLike, silver: str | None = None) -> None:
        """`silver` repeats the store's PostgreSQL URL, to supply its password."""
        self.storage: Storage = open_storage(path)
        self.bronze = Bronze(self.storage)
        self.marker = _read_marker(self.storage)
        self._url = silver
        if silver and split_passwords(silver)[0] != self.marker["silver"]:
            raise SeakenError(
                f"{path}: this store keeps silver in {self.marker['silver'] or 'Delta Lake'}. "
                "To move it, run: seaken store rebuild --silver URL"
            )

    @classmethod
    def open_or_create(cls, path: PathLike, silver: str | None = None) -> Self:
        """Open a store for writing, creating it if it does not exist."""
        if not cls.check_target(path, silver):
            marker = {"format": FORMAT_VERSION, "id": uuid.uuid4().hex[:12], "rebuilding": False}
            marker["silver"] = silver and split_passwords(silver)[0]
            open_storage(path).create_file(STORE_MARKER, json.dumps(marker).encode())
        store = cls(path, silver)
        store.upgrade_format()
        return store

    @staticmethod
    def check_target(path: PathLike, silver: str | None) -> bool:
        """Return whether there is a store at `path`. Raise if none is there or can be created."""
        storage = open_storage(path)
        if not is_remote(path) and Path(path).is_file():
            raise SeakenError(f"{path}: this is a file, and a store is a directory")
        if storage.read_if_exists(STORE_MARKER):
            return True
        existing = [layer for layer in _GENERATED_DIRECTORIES if storage.list_files(layer)]
        if existing and not storage.read_if_exists(STORE_MARKER):  # a writer creates it first
            raise SeakenError(f"{path}: not a store, but has {existing[0]}/. Use another path")
        if silver:
            PostgresSilver(silver, "new").check_connection()
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.storage.uri, self._url)

    def __fspath__(self) -> str:
        return self.storage.uri

    __str__ = __fspath__

    @cached_property
    def silver(self) -> Silver:
        return self.open_silver()

    def open_silver(self, staging_id: str | None = None, url: str | None = None) -> Silver:
        """Open silver or a staging area, in the store's backend or at the PostgreSQL `url`."""
        if url := url or self._url or self.marker["silver"]:
            return PostgresSilver(url, self.marker["id"], staging_id)
        from seaken.store.silver.delta import DeltaSilver

        return DeltaSilver(self.storage, staging_id)

    def update_marker(self, **changes: Any) -> None:
        self.marker = _read_marker(self.storage) | changes | {"format": FORMAT_VERSION}
        self.storage.write_file(STORE_MARKER, json.dumps(self.marker).encode())

    def upgrade_format(self) -> None:
        """Raise the format version before a write, which an older release would misread."""
        if self.marker["format"] < FORMAT_VERSION:
            self.update_marker()

    def compact_files(self, immediate: bool) -> None:
        """Merge small files and delete unused ones. `immediate` skips silver's grace period."""
        self.upgrade_format()
        for table in ALL_TABLES:
            self.silver.compact_table(table, immediate)
        for layer in ("bronze", "silver", "gold"):
            self.storage.delete_partial_files(layer)
        if immediate:
            self.delete_abandoned_staging()
        for lock in self.live_directory.glob("*.lock") if immediate else ():
            if is_expired(lock):  # a new lock file may be about to be acquired
                self.is_writer_alive(lock.stem)  # deletes the lock file of a killed writer

    def delete_abandoned_staging(self) -> None:
        """Delete the staging areas of rebuilds that were killed."""
        for staging_id in self.silver.list_staging_ids():
            if staging_id.isalnum() and not self.is_writer_alive(staging_id):
                self.silver.delete_staging(staging_id)

    def check_not_rebuilding(self) -> None:
        """Raise if a rebuild of format 1, which cleared silver first, has not completed."""
        if self.marker["rebuilding"]:
            raise SeakenError(
                f"{self.storage.uri}: a rebuild is in progress, or was interrupted. "
                "Wait for it, or run: seaken store rebuild"
            )

    @property
    def live_directory(self) -> Path:
        """The local directory of writer locks and live feed journals."""
        if not is_remote(self.storage.uri):
            return Path(self.storage.uri, "live")
        return Path.home() / ".seaken" / hashlib.sha256(self.storage.uri.encode()).hexdigest()[:16]

    @contextmanager
    def register_writer(self) -> Iterator[str]:
        """Yield a new writer ID, holding the lock that marks the writer as alive."""
        with self.try_lock_writer(writer := make_writer_id()):
            yield writer

    @contextmanager
    def try_lock_writer(self, writer: str) -> Iterator[bool]:
        """Hold the lock of `writer` if it is free, as after a kill. Yield whether it was free."""
        from filelock import FileLock, Timeout

        self.live_directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path := self.live_directory / f"{writer}.lock", timeout=0)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            if lock.is_locked:
                with suppress(OSError):
                    path.unlink()
                lock.release()

    def is_writer_alive(self, writer: str) -> bool:
        with self.try_lock_writer(writer) as was_free:
            return not was_free


def make_writer_id() -> str:
    return uuid.uuid4().hex[:24]


def _read_marker(storage: Storage) -> dict[str, Any]:
    try:
        marker: dict[str, Any] = json.loads(storage.read_file(STORE_MARKER))
        version = int(marker["format"])
        if version <= FORMAT_VERSION:
            fields = {name: marker[name] for name in ("format", "id", "silver", "rebuilding")}
            return fields | {"has_legacy_rows": marker.get("has_legacy_rows", version == 1)}
    except FileNotFoundError, NotADirectoryError:
        raise SeakenError(f"{storage.uri}: no store here. Create one with: seaken ingest") from None
    except ValueError, KeyError, TypeError:
        raise make_damaged_error(f"{storage.uri}/{STORE_MARKER}") from None
    raise SeakenError(
        f"{storage.uri}: this store has format version {version}, and this seaken reads up to "
        f"version {FORMAT_VERSION}. Upgrade seaken"
    )
