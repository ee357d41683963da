"""Access control: the token, the `Host` and `Origin` checks, and the response headers."""

import base64
import hmac
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seaken.errors import SeakenError
from seaken.server.config import TOKEN_VARIABLE, ServiceConfig

_SECURITY_HEADERS = [
    (
        b"content-security-policy",
        # Plotly and Leaflet set inline styles. Scripts come from this server only.
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


@dataclass(frozen=True)
class AccessPolicy:
    """`Host` may be one of `host_names`, a loopback address, or with a token any address."""

    host_names: Sequence[str]
    token: str | None = field(repr=False)

    @classmethod
    def from_config(cls, config: ServiceConfig, address: str) -> AccessPolicy:
        """Raise if the resolved `address` is not loopback and `config` has no token."""
        names = ["localhost", config.host, *config.allowed_hosts]
        if not ipaddress.ip_address(address).is_loopback:
            if config.token is None:
                raise SeakenError(
                    f"--host {config.host} lets other machines connect, which needs a token. "
                    f"Set the environment variable {TOKEN_VARIABLE}, or token in --config"
                )
            names += [name := socket.gethostname(), f"{name}.local"]
        token = None if config.token is None else config.token.get_secret_value()
        return cls([name.lower() for name in names], token)

    def check_request(self, headers: Headers) -> Response | None:
        """Return the response that refuses the request, or None if it is allowed."""
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_allowed_host(host):
            return _build_refusal(400, "the Host header is not allowed. See allowed_hosts")
        if origin is not None and not self._is_same_origin(origin.lower(), host.lower()):
            return _build_refusal(403, "requests from another origin are not allowed")
        if self.token and not hmac.compare_digest(_parse_token(headers), self.token.encode()):
            refusal = _build_refusal(401, "give the token as a Bearer token, or as the password")
            refusal.headers["WWW-Authenticate"] = 'Basic realm="seaken", charset="UTF-8"'
            return refusal
        return None

    def _is_allowed_host(self, host: str) -> bool:
        """Reject unknown names, through which DNS rebinding would reach this server."""
        with suppress(ValueError):
            if (name := urlsplit(f"//{host}").hostname) and "@" not in host:
                if name in self.host_names:
                    return True
                return ipaddress.ip_address(name).is_loopback or self.token is not None
        return False

    @staticmethod
    def _is_same_origin(origin: str, host: str) -> bool:
        return origin in (f"http://{host}", f"https://{host}")


class AccessMiddleware:
    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        refusal = self._policy.check_request(Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_with_headers)


def _parse_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""


def _build_refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
