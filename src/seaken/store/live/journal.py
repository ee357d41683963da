"""The open segment of a live feed: an append-only file, until it is sealed into bronze."""

import json
import logging
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from seaken.errors import SeakenError
from seaken.files import write_atomically
from seaken.store.bronze.segments import ReadOptions, Segment
from seaken.store.silver.transform import Task, run_transform
from seaken.store.storage import fsync_path, make_damaged_error
from seaken.store.store import Store

log = logging.getLogger(__name__)

_RECOVERY_LOCK = threading.RLock()


class Journal:
    """Two files per segment: `.nmea` has the bytes, and `.json` the current `Segment` header."""

    _segment: Segment
    _file: BinaryIO

    def __init__(
        self, store: Store, writer: str, feed: str, source: str, options: ReadOptions
    ) -> None:
        self._directory, self._sequence_number = store.live_directory, 0
        self._start_segment(
            Segment(writer, 0, 0, "", None, 0, True, False, feed, source, "", options, writer)
        )

    def append_lines(self, lines: bytes) -> None:
        """Flush complete lines to the operating system, so that they survive a process kill."""
        self._file.write(lines)
        self._file.flush()
        self.size += len(lines)
        self._line_count += lines.count(b"\n")

    def sync_files(self, uptime: list[list[float]]) -> None:
        """Make the lines durable across a power failure, and record the feed's `uptime`."""
        os.fsync(self._file.fileno())
        self._segment = replace(self._segment, up=uptime)
        self._write_header()

    def close(self, is_last: bool) -> Path:
        """Close this segment, start the next unless `is_last`, and return the path to seal."""
        closed_path = self._path
        self._file.close()
        self._segment = segment = replace(self._segment, size=self.size, is_last=is_last)
        self._write_header()
        if not is_last:
            offset, lines = segment.offset + segment.size, segment.lines_before + self._line_count
            self._start_segment(
                replace(segment, offset=offset, parent=segment.name, lines_before=lines)
            )
        return closed_path

    def _start_segment(self, segment: Segment) -> None:
        self.started_at = datetime.now(UTC)
        arrived, segment_id = self.started_at.isoformat(), uuid.uuid4().hex
        self._segment = replace(segment, id=segment_id, arrived=arrived, is_last=True, up=[])
        self._path = self._directory / f"{segment.writer}-{self._sequence_number:09}.json"
        self._sequence_number += 1
        self.size = self._line_count = 0
        self._write_header()
        self._file = self._path.with_suffix(".nmea").open("ab")

    def _write_header(self) -> None:
        with write_atomically(self._path) as partial_path:
            partial_path.write_text(json.dumps(asdict(self._segment)))
            fsync_path(partial_path)


def read_journal(path: Path) -> tuple[Segment, bytes]:
    segment, data = _read_header(path), b""
    with suppress(FileNotFoundError):  # killed before its first byte
        data = path.with_suffix(".nmea").read_bytes()
    return replace(segment, size=len(data)), data


def _read_header(path: Path) -> Segment:
    try:
        return Segment.from_json(json.loads(path.read_text()))
    except ValueError, KeyError, TypeError:
        raise make_damaged_error(path) from None


def list_journals(store: Store) -> Iterator[tuple[Path, Segment]]:
    """Yield the path and header of every unsealed journal, in order within each writer."""
    for path in sorted(store.live_directory.glob("[!.]*.json")):
        with suppress(FileNotFoundError):  # sealed concurrently
            yield path, _read_header(path)


def seal_journal(store: Store, path: Path) -> None:
    """Move a journal into bronze and silver. Idempotent, so it can be repeated after a kill."""
    segment, data = read_journal(path)
    store.bronze.write_segment(segment, data)
    run_transform(store, Task([segment], {segment.name} if segment.is_last else set()))
    path.unlink()
    path.with_suffix(".nmea").unlink(missing_ok=True)


def recover_journals(store: Store) -> None:
    """Seal the journals of listeners that were killed, or wait for the thread that does."""
    for writer in sorted({segment.writer for _, segment in list_journals(store)}):
        try:
            with _RECOVERY_LOCK, store.try_lock_writer(writer) as is_abandoned:
                if is_abandoned:
                    for path in sorted(store.live_directory.glob(f"{writer}-*.json")):
                        seal_journal(store, path)
                    for orphan_path in store.live_directory.glob(f"*{writer}-*"):
                        orphan_path.unlink()
        except (OSError, SeakenError) as error:
            log.warning(f"a live feed's last lines may not be in silver yet: {error}")
