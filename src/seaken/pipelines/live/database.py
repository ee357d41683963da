"""The SQLite database of a store's findings, alert queue and audit checkpoints."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seaken.errors import SeakenError
from seaken.store.marker import is_remote
from seaken.store.store import Store

FORMAT_VERSION = 1
BUSY_TIMEOUT_S = 30.0

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS findings (
    id TEXT PRIMARY KEY, kind TEXT NOT NULL, subject TEXT NOT NULL, mmsi INTEGER, name TEXT,
    start REAL NOT NULL, end REAL NOT NULL, lat REAL, lon REAL, score REAL NOT NULL,
    reason TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'open', updated REAL NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS findings_by_subject ON findings (kind, subject, end);
CREATE INDEX IF NOT EXISTS findings_by_end ON findings (end);
CREATE INDEX IF NOT EXISTS findings_by_mmsi ON findings (mmsi);
CREATE TABLE IF NOT EXISTS alerts (
    webhook TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'pending',
    attempt_count INTEGER NOT NULL DEFAULT 0, queued REAL NOT NULL, due REAL NOT NULL,
    PRIMARY KEY (webhook, id)
) STRICT;
CREATE INDEX IF NOT EXISTS alerts_by_due ON alerts (webhook, state, due);
CREATE TABLE IF NOT EXISTS checkpoints (key TEXT PRIMARY KEY, value REAL NOT NULL) STRICT;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def get_service_directory(store: Store) -> Path:
    """Return the directory of the live audit's state. For a store in S3 it is on the local disk."""
    root = store.live_directory if is_remote(store.storage.uri) else Path(store.storage.uri)
    return root / "service"


class Database:
    """One connection that all threads share. Times are seconds since the Unix epoch."""

    def __init__(self, path: Path | None = None) -> None:
        """Open or create the file at `path`. Without one, the database is in memory."""
        self._path, self._lock = path, threading.RLock()
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._translate_errors():
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=BUSY_TIMEOUT_S, autocommit=True, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._prepare_schema()
            except BaseException:
                self._connection.close()
                raise

    @classmethod
    def from_store(cls, store: Store) -> Database:
        return cls(get_service_directory(store) / "findings.sqlite")

    @contextmanager
    def begin_transaction(self) -> Iterator[None]:
        """Commit the enclosed statements together, or none of them."""
        with self._lock:
            self.execute("BEGIN IMMEDIATE")
            try:
                yield
                self.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.execute("ROLLBACK")

    def execute(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        with self._lock, self._translate_errors():
            return self._connection.execute(statement, parameters).fetchall()

    def read_checkpoint(self, key: str) -> float | None:
        rows = self.execute("SELECT value FROM checkpoints WHERE key = ?", key)
        return rows[0]["value"] if rows else None

    def write_checkpoint(self, key: str, value: float) -> None:
        self.execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?)", key, value)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _prepare_schema(self) -> None:
        ((version,),) = self.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise SeakenError(
                f"{self._path}: this file has format version {version}, and this seaken reads up "
                f"to version {FORMAT_VERSION}. Upgrade seaken"
            )
        if version == 0 and self.execute("SELECT 1 FROM sqlite_schema"):
            raise sqlite3.DatabaseError("not a findings database")
        if self.execute("PRAGMA quick_check(1)")[0][0] != "ok":
            raise sqlite3.DatabaseError("damaged")
        self.execute("PRAGMA journal_mode = WAL")
        self._connection.executescript(_SCHEMA)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SeakenError(
                f"{self._path}: {error}. Check the disk's free space and the file's permissions"
            ) from None
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise SeakenError(
                f"{self._path}: {error}. Restore it from a backup, or move it away to start "
                "with no findings"
            ) from None
