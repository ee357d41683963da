"""The listening socket, and the HTTP server with its limits on connections."""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from seaken.errors import SeakenError
from seaken.server.access import AccessPolicy
from seaken.server.config import ServiceConfig

MAX_CONNECTIONS = 400
MAX_HEADER_BYTES = 16 << 10
CLIENT_TIMEOUT_S = 20.0
"""A connection is aborted after one to two of these without a complete request, or unread."""


def bind_socket(config: ServiceConfig) -> tuple[socket.socket, AccessPolicy]:
    """Check that the configured address is permitted, then bind it."""
    try:
        addresses = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
        family, *_, address = min(addresses, key=lambda info: info[0] != socket.AF_INET)
        policy = AccessPolicy.from_config(config, str(address[0]))
        return socket.create_server(address, family=family), policy
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise SeakenError(
            f"cannot serve on {config.host}, port {config.port}: {cause}. Change --host or --port"
        ) from None


class _BoundedProtocol(H11Protocol):
    """Adds the timeouts that uvicorn lacks: for sending a request and for reading a response."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._was_blocked, self._checked_cycle = False, self.cycle
        self._timer = self.loop.call_later(CLIENT_TIMEOUT_S, self._check_progress)
        if len(self.connections) > MAX_CONNECTIONS:
            transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def resume_writing(self) -> None:
        self._was_blocked = False
        super().resume_writing()

    def _check_progress(self) -> None:
        cycle = self.cycle
        is_serving = cycle is not None and not cycle.more_body and not cycle.response_complete
        is_blocked = self.flow.write_paused or self.transport.is_closing() or not is_serving
        if is_blocked and self._was_blocked and cycle is self._checked_cycle:
            self.transport.abort()
            return
        self._was_blocked, self._checked_cycle = is_blocked, cycle
        self._timer = self.loop.call_later(CLIENT_TIMEOUT_S, self._check_progress)


class HttpServer(uvicorn.Server):
    """Logs no requests. Its `run` is meant for a background thread, and ends on `should_exit`."""

    def __init__(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            http=_BoundedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            h11_max_incomplete_event_size=MAX_HEADER_BYTES,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Abort the connections, since event streams never end by themselves."""
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        self.force_exit = True
        await super().shutdown(sockets)
