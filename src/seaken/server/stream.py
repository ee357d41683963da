"""Server-sent events. Publishing never waits: a client that falls behind is disconnected."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

MAX_CLIENTS = 200
MAX_QUEUED_BYTES = 8 << 20
KEEPALIVE_S = 15.0


class _Client:
    def __init__(self) -> None:
        self.loop, self.has_messages = asyncio.get_running_loop(), asyncio.Event()
        self.messages: list[bytes] = []
        self.queued_bytes = 0


class EventStream:
    """Each message is encoded once, and shared by the clients' queues."""

    def __init__(self) -> None:
        self._clients: set[_Client] = set()
        self._lock = threading.Lock()
        self.dropped_count = 0

    @property
    def client_count(self) -> int:
        return len(self._clients)

    def publish_event(self, name: str, data: str) -> None:
        """Queue one line of JSON for every client. Callable from any thread."""
        message = f"event: {name}\ndata: {data}\n\n".encode()
        with self._lock:
            for client in list(self._clients):
                if not client.messages:
                    with suppress(RuntimeError):  # the event loop has closed
                        client.loop.call_soon_threadsafe(client.has_messages.set)
                client.messages.append(message)
                client.queued_bytes += len(message)
                if client.queued_bytes > MAX_QUEUED_BYTES:
                    self._clients.remove(client)
                    client.messages.clear()
                    self.dropped_count += 1

    async def iter_messages(self) -> AsyncIterator[bytes]:
        """Subscribe, and yield the messages until the client is dropped."""
        client = _Client()
        with self._lock:
            self._clients.add(client)
        try:
            yield b"retry: 2000\n\n"
            while client in self._clients:
                with suppress(TimeoutError):
                    await asyncio.wait_for(client.has_messages.wait(), KEEPALIVE_S)
                client.has_messages.clear()
                with self._lock:
                    messages, client.messages, client.queued_bytes = client.messages, [], 0
                yield b"".join(messages) or b": keepalive\n\n"
        finally:
            with self._lock:
                self._clients.discard(client)
