"""Identification of the receivers that send to one UDP port."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

log = logging.getLogger(__name__)

MAX_HOSTS = 1024
MAX_PORTS = 16
"""A host that has used more ports opens a socket per datagram, so ports do not identify it."""
CONCURRENT_S = 600.0
"""Two hosts that send within this interval are two receivers, not one whose address changed."""

_CONTINUATION = re.compile(rb"[!$]..VD[MO],\d,[2-9],")


@dataclass
class _Host:
    last_port: int
    last_time: float
    sender_port: int
    """The port that identified the sender of the last line."""
    ports: set[int] = field(default_factory=set)
    is_interleaved: bool = False


class SenderTracker:
    """Labels each line `SENDER` or `SENDER,STATION`. Only one sender's fragments are joined.

    The only receiver of a feed has no station name, and so takes the feed's. Concurrent receivers
    are named by host, or by host and port where one host interleaves several ports.
    """

    def __init__(self) -> None:
        self.has_several_hosts = False
        self.on_several_hosts: Callable[[], None] = lambda: None
        self._hosts: dict[str, _Host] = {}
        self._last_host = ""
        self._labels: dict[str, bytes] = {}

    def label_line(self, host: str, port: int, line: bytes) -> bytes:
        """Return `line` prefixed by its label and a space."""
        state = self._get_host(host, port)
        is_continuation = _CONTINUATION.search(line) is not None
        is_known_port = port in state.ports and len(state.ports) <= MAX_PORTS
        state.is_interleaved |= is_known_port and port != state.last_port
        if is_known_port or not is_continuation:  # else the message began on the previous socket
            state.sender_port = port
        if len(state.ports) <= MAX_PORTS:
            state.ports.add(port)
        state.last_port = port
        sender = f"[{host}]:{state.sender_port}" if ":" in host else f"{host}:{state.sender_port}"
        if not (is_continuation and sender in self._labels):  # a message has one station
            station = f",{host}" if self.has_several_hosts else ""
            if state.is_interleaved and len(state.ports) <= MAX_PORTS:
                station = f",{sender}"
            if len(self._labels) >= MAX_HOSTS * MAX_PORTS:
                del self._labels[next(iter(self._labels))]
            self._labels[sender] = f"{sender}{station} ".encode()
        return self._labels[sender] + line

    def _get_host(self, host: str, port: int) -> _Host:
        now, previous = time.monotonic(), self._hosts.get(self._last_host)
        is_concurrent = previous is not None and now - previous.last_time <= CONCURRENT_S
        if host != self._last_host and is_concurrent and not self.has_several_hosts:
            log.info(f"{self._last_host} and {host} both send: each is now its own station")
            self.has_several_hosts = True
            self.on_several_hosts()
        state = self._hosts.pop(host, None) or _Host(port, now, port)
        if len(self._hosts) >= MAX_HOSTS:
            del self._hosts[next(iter(self._hosts))]
        self._hosts[host], self._last_host, state.last_time = state, host, now
        return state
