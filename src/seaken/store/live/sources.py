"""Live sources of lines: a TCP server, UDP datagrams, or standard input."""

import logging
import os
import re
import select
import socket
import sys
import time
from contextlib import suppress
from typing import Protocol
from urllib.parse import urlsplit

from seaken.errors import SeakenError
from seaken.store.live.senders import SenderTracker

log = logging.getLogger(__name__)

POLL_TIMEOUT_S = 0.2
READ_BYTES = 1 << 16
"""Also the maximum line length: a longer line is split."""
MIN_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.25, 30.0
CONNECT_TIMEOUT_S = 5.0
IDLE_TIMEOUT_S = 600.0
"""A feed without data for this long counts as down since its last data."""
MAX_SENDERS = 1024

_COMPLETE_SENTENCE = re.compile(rb"[!$][^\r\n*]*\*[0-9A-Fa-f]{2}[^\r\n]*\Z")


class Source(Protocol):
    name: str
    is_connected: bool
    has_ended: bool
    separator: bytes
    """Follows the arrival time in a journal: a comma if lines start with their sender."""

    def receive_lines(self) -> list[bytes]:
        """Return the complete lines that arrive within `POLL_TIMEOUT_S`, without terminators."""

    def close(self) -> list[bytes]:
        """Release the source, and return any incomplete lines."""


def open_source(address: str, senders: SenderTracker) -> Source:
    """Connect to `tcp://HOST:PORT`, bind `udp://HOST:PORT`, or read standard input (`-`)."""
    if address == "-":
        return _StdinSource()
    with suppress(ValueError):
        url = urlsplit(address)
        if url.scheme in ("tcp", "udp") and url.hostname and url.port and not url.username:
            url.hostname.encode("idna")
            if url.scheme == "tcp":
                return _TcpSource(address, url.hostname, url.port)
            return _UdpSource(address, url.hostname, url.port, senders)
    raise SeakenError("write the feed as tcp://HOST:PORT, udp://HOST:PORT or - (standard input)")


def _split_lines(data: bytes) -> tuple[list[bytes], bytes]:
    """Return the complete non-empty lines, and the incomplete remainder."""
    lines = data.splitlines()
    is_incomplete = lines and not data.endswith((b"\n", b"\r")) and len(lines[-1]) < READ_BYTES
    remainder = lines.pop() if is_incomplete else b""
    return list(filter(None, lines)), remainder


def _is_readable(readable: socket.socket | int, timeout_s: float = POLL_TIMEOUT_S) -> bool:
    return bool(select.select([readable], [], [], timeout_s)[0])


class _StdinSource:
    name, is_connected, has_ended, separator = "standard input", True, False, b" "

    def __init__(self) -> None:
        self._descriptor, self._remainder = sys.stdin.fileno(), b""

    def receive_lines(self) -> list[bytes]:
        if not _is_readable(self._descriptor):
            return []
        data = os.read(self._descriptor, READ_BYTES)
        self.has_ended = not data
        lines, self._remainder = _split_lines(self._remainder + data)
        return lines

    def close(self) -> list[bytes]:
        return [self._remainder] if self._remainder else []


class _TcpSource:
    """Reconnects after any failure, with exponential backoff."""

    is_connected, has_ended, separator = False, False, b" "

    def __init__(self, name: str, host: str, port: int) -> None:
        self.name, self._address = name, (host, port)
        self._remainder, self._retry_s, self._retry_time = b"", MIN_RETRY_DELAY_S, 0.0

    def receive_lines(self) -> list[bytes]:
        try:
            return self._read_lines() if self.is_connected else self._connect()
        except OSError as error:
            log.warning(f"{self.name}: {error.strerror or error}; retrying in {self._retry_s:g} s")
            self._retry_time = time.monotonic() + self._retry_s
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_DELAY_S)
            return self.close()

    def close(self) -> list[bytes]:
        if self.is_connected:
            self._socket.close()
        remainder, self._remainder, self.is_connected = self._remainder, b"", False
        return [remainder] if remainder else []

    def _connect(self) -> list[bytes]:
        if (wait_s := self._retry_time - time.monotonic()) > 0:
            time.sleep(min(wait_s, POLL_TIMEOUT_S))
            return []
        self._socket = socket.create_connection(self._address, CONNECT_TIMEOUT_S)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self.is_connected, self._last_data_time = True, time.monotonic()
        log.info(f"{self.name}: connected")
        return []

    def _read_lines(self) -> list[bytes]:
        if not _is_readable(self._socket):
            if time.monotonic() - self._last_data_time > IDLE_TIMEOUT_S:
                raise TimeoutError(f"no data for {IDLE_TIMEOUT_S:g} s")
            return []
        if not (data := self._socket.recv(READ_BYTES)):
            raise ConnectionError("closed by the server")
        self._retry_s, self._last_data_time = MIN_RETRY_DELAY_S, time.monotonic()
        lines, self._remainder = _split_lines(self._remainder + data)
        return lines


class _UdpSource:
    """Accepts lines without a terminator, and lines split between datagrams."""

    is_connected, has_ended, separator = True, False, b","

    def __init__(self, name: str, host: str, port: int, senders: SenderTracker) -> None:
        self.name, self._senders = name, senders
        self._remainders: dict[tuple[str, int], bytes] = {}
        try:
            family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
            self._socket = socket.socket(family, kind)
            with suppress(OSError):
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
            self._socket.bind(address)
        except OSError as error:
            raise SeakenError(f"{name}: {error.strerror}. Use a free local port") from None
        self._socket.setblocking(False)
        log.info(f"{name}: listening")

    def receive_lines(self) -> list[bytes]:
        lines: list[bytes] = []
        with suppress(BlockingIOError):
            for _ in range(1000 if _is_readable(self._socket) else 0):
                data, address = self._socket.recvfrom(READ_BYTES)
                sender: tuple[str, int] = address[:2]
                complete, remainder = _split_lines(self._remainders.pop(sender, b"") + data)
                if remainder and (
                    _COMPLETE_SENTENCE.search(remainder[-512:])
                    or len(self._remainders) >= MAX_SENDERS
                ):
                    complete.append(remainder)
                elif remainder:
                    self._remainders[sender] = remainder
                lines += (self._senders.label_line(*sender, line) for line in complete)
        return lines

    def close(self) -> list[bytes]:
        self._socket.close()
        return [self._senders.label_line(*key, line) for key, line in self._remainders.items()]
