"""Storing many small logs as one segment, since a segment costs milliseconds however small."""

import codecs
import io
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from seaken.ais.read import is_nmea_log
from seaken.errors import SeakenError
from seaken.store.bronze.segments import PackMember
from seaken.store.bronze.writer import BronzeWriter
from seaken.store.silver.decoder import create_decoder
from seaken.tabular.decompression import HEAD_BYTES
from seaken.tabular.timezones import is_repeated_time

MAX_LOG_BYTES = 256 << 10
PACK_BYTES = 24 << 20
MIN_PACKED_LOGS = 32

_TIMESTAMP = re.compile(rb"\d:\d\d:\d\d|(?<!\w)(?:1\d{9}|20\d{12})|\$PGHP")
"""A log without this in its head may have no times, so it is validated on its own."""
_AMBIGUOUS_DATE = re.compile(
    rb"(?<![\d/.-])(?:0?\d|1[0-2])[/.-](?:0?\d|1[0-2])[/.-]\d{2,4}[ T,;_\t]+\d\d?:\d\d"
)
"""A log with this in its head would take the date order of the logs before it in a pack."""


class _Log(NamedTuple):
    member: PackMember
    data: bytes


class LogPacker:
    """Packs small, new, timestamped logs, and passes all other input to `write_input`."""

    def __init__(
        self, writer: BronzeWriter, write_input: Callable[[str, io.BufferedReader], None]
    ) -> None:
        self._writer, self._write_input = writer, write_input
        self._pending: list[_Log] = []
        self._pending_bytes = 0
        self._added_ids: set[str] = set()
        self.logs: set[str] = set()
        """The log IDs of the packs that contain any of the input."""

    def add_stream(self, name: str, stream: io.BufferedReader) -> None:
        head, options = stream.peek(), self._writer.options
        has_order = "date_order" in (options.columns or ()) or not _AMBIGUOUS_DATE.search(
            head, 0, 512
        )
        has_timestamp = _TIMESTAMP.search(head, 0, 1024) and has_order
        if not (has_timestamp and is_nmea_log(head, options.columns, options.encoding)):
            return self._write_input(name, stream)
        data = stream.read(MAX_LOG_BYTES)
        if stream.peek(1):
            return self._write_input(
                name, io.BufferedReader(_PrefixedStream(data, stream), HEAD_BYTES)
            )
        log_id, has_version = self._writer.identify_log(data)
        if pack := self._writer.packed_logs.get(log_id):
            self.logs.add(pack)
        elif has_version:
            self._write_input(name, _open_bytes(data))
        elif log_id not in self._added_ids:
            if self._pending_bytes >= PACK_BYTES:
                self._write_logs(self._pending)
                self._pending, self._pending_bytes = [], 0
            line_count = data.count(b"\n") + (not data.endswith(b"\n"))
            self._pending.append(_Log(PackMember(name, len(data), line_count, log_id), data))
            self._pending_bytes += len(data)
            self._added_ids.add(log_id)
        return None

    def finish(self) -> None:
        """Write the pending logs. The last is not packed, so that it can grow by new segments."""
        self._write_logs(self._pending[:-1])
        self._write_logs(self._pending[-1:])

    def _write_logs(self, logs: list[_Log]) -> None:
        if len(logs) < MIN_PACKED_LOGS:
            for log in logs:
                self._write_input(log.member.source, _open_bytes(log.data))
            return
        lines = (log.data if log.data.endswith(b"\n") else log.data + b"\n" for log in logs)
        data = codecs.BOM_UTF8 + codecs.BOM_UTF8.join(lines)
        if self._is_packable(data):
            self.logs.add(self._writer.write_pack([log.member for log in logs], data))
        else:  # bisect, to isolate the logs that fail
            self._write_logs(logs[: len(logs) // 2])
            self._write_logs(logs[len(logs) // 2 :])

    def _is_packable(self, data: bytes) -> bool:
        """Return whether `data` decodes, and has times, none of them in a repeated local hour."""
        options = self._writer.options
        try:
            batches = create_decoder(options, keep_rejected=False).iter_batches(data)
            times = pl.concat(t["time"] for b in batches for t in (b.reports, b.others))
        except SeakenError:
            return False
        has_times = times.is_empty() or times.null_count() < len(times)
        return has_times and not is_repeated_time(times, options.timezone).any()


class _PrefixedStream(io.RawIOBase):
    """`prefix`, followed by the rest of `stream`."""

    def __init__(self, prefix: bytes, stream: io.BufferedReader) -> None:
        self._prefix, self._stream = io.BytesIO(prefix), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._prefix.readinto(buffer) or self._stream.readinto(buffer)


def _open_bytes(data: bytes) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(data), HEAD_BYTES)
