"""The HTTP routes. Handlers that are not coroutines run in Starlette's thread pool."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from seaken.errors import SeakenError
from seaken.pipelines.live.events import encode_json
from seaken.server import parameters
from seaken.server.access import AccessMiddleware, AccessPolicy
from seaken.server.land import MAX_TILE_ZOOM, encode_land_tile
from seaken.server.metrics import build_registry
from seaken.server.parameters import parse_body, parse_query
from seaken.server.state import ServiceState
from seaken.server.stream import MAX_CLIENTS
from seaken.server.vessels import encode_geojson

MAX_BODY_BYTES = 4096
MAX_QUEUED_JOBS = 32

_ASSET_PACKAGES = {
    "app": ("seaken.server", "assets"),
    "report": ("seaken.report", "assets"),
    "leaflet": ("xstatic.pkg.leaflet", "data"),
    "plotly": ("plotly", "package_data"),
}
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}
_NO_STORE = {"Cache-Control": "no-store"}


def build_app(state: ServiceState, policy: AccessPolicy) -> ASGIApp:
    api = _Api(state)
    routes = [
        Route("/", api.get_index),
        Route("/assets/{package}/{name}", api.get_asset),
        Route("/api/status", api.get_status),
        Route("/api/vessels", api.get_vessels),
        Route("/api/vessels/{mmsi}", api.get_vessel),
        Route("/api/findings", api.get_findings),
        Route("/api/findings/{id}", api.get_finding),
        Route("/api/findings/{id}", api.set_finding_state, methods=["POST", "PATCH"]),
        Route("/api/stations", api.get_stations),
        Route("/api/coverage", api.get_coverage),
        Route("/api/port-calls", api.get_events),
        Route("/api/encounters", api.get_events),
        Route("/api/zones", api.get_zones),
        Route("/api/land/{zoom:int}/{column:int}/{row:int}", api.get_land),
        Route("/api/stream", api.get_stream),
        Route("/healthz", api.get_health),
        Route("/metrics", api.get_metrics),
    ]
    handlers = dict.fromkeys((HTTPException, SeakenError, ClientDisconnect), _build_error_response)
    app = Starlette(routes=routes, exception_handlers=handlers, max_body_size=MAX_BODY_BYTES)
    return AccessMiddleware(app, policy)


class _JobQueue:
    """Runs expensive requests one at a time, so that they bound their own memory and CPU."""

    def __init__(self) -> None:
        self._pool, self._job_count = ThreadPoolExecutor(1, "request"), 0

    async def run_job[T](self, request: Request, job: Callable[[], T]) -> T:
        """Raises `ClientDisconnect`, without running `job`, if the client leaves while it waits."""
        if self._job_count >= MAX_QUEUED_JOBS:
            raise HTTPException(503, "the server is busy. Try again", {"Retry-After": "2"})
        self._job_count += 1
        try:
            future = self._pool.submit(job)
            result = asyncio.wrap_future(future)
            while not (await asyncio.wait([result], timeout=0.1))[0]:
                if await request.is_disconnected() and future.cancel():
                    raise ClientDisconnect
            return result.result()
        finally:
            self._job_count -= 1


class _Api:
    def __init__(self, state: ServiceState) -> None:
        self._state, self._findings = state, state.monitor.findings
        self._registry = build_registry(state)
        self._history_jobs, self._event_jobs, self._land_jobs = (_JobQueue() for _ in range(3))
        self._assets = {
            (package, path.name): path
            for package, (module, directory) in _ASSET_PACKAGES.items()
            for path in Path(str(files(module)), directory).iterdir()
            if path.suffix in _MEDIA_TYPES
        }

    def get_index(self, _: Request) -> Response:
        return self._send_asset("app", "index.html")

    def get_asset(self, request: Request) -> Response:
        return self._send_asset(request.path_params["package"], request.path_params["name"])

    def get_status(self, _: Request) -> Response:
        return _send_json(self._state.describe_service())

    def get_health(self, _: Request) -> Response:
        health = self._state.describe_health()
        return _send_json(health, 503 if health["status"] == "failing" else 200)

    def get_metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def get_vessels(self, request: Request) -> Response:
        state, time = self._state, parse_query(request, parameters.TimeQuery).time
        if state.is_live and time is None:
            text = await run_in_threadpool(lambda: encode_geojson(state.vessels.get_vessels()))
        else:
            text = await self._history_jobs.run_job(
                request, lambda: encode_geojson(state.history.read_vessels(time))
            )
        return Response(text, headers=_NO_STORE, media_type="application/geo+json")

    async def get_vessel(self, request: Request) -> Response:
        query = parse_query(request, parameters.VesselQuery)
        vessel = await self._history_jobs.run_job(
            request, lambda: self._state.history.describe_vessel(**dict(query))
        )
        return _send_json(_require_found(vessel, "no report of this vessel in that period"))

    def get_findings(self, request: Request) -> Response:
        query = parse_query(request, parameters.FindingQuery)
        return _send_json(self._findings.list_findings(**dict(query)))

    def get_finding(self, request: Request) -> Response:
        finding = self._findings.get_finding(request.path_params["id"])
        return _send_json(_require_found(finding, "no finding has this id"))

    async def set_finding_state(self, request: Request) -> Response:
        state = (await parse_body(request, parameters.StateChange)).state
        finding = await run_in_threadpool(
            self._findings.set_state, request.path_params["id"], state
        )
        finding = _require_found(finding, "no finding has this id")
        self._state.publish_event({"event": "finding_update", **finding})
        return _send_json(finding)

    def get_stations(self, _: Request) -> Response:
        return _send_json(self._state.describe_stations())

    async def get_coverage(self, request: Request) -> Response:
        query = parse_query(request, parameters.StationQuery)
        coverage = await self._history_jobs.run_job(
            request, lambda: self._state.history.describe_coverage(query.station, query.time)
        )
        return _send_json(_require_found(coverage, "no station file has this id"))

    async def get_events(self, request: Request) -> Response:
        time = parse_query(request, parameters.TimeQuery).time
        name = request.url.path.rpartition("/")[2]
        events = await self._event_jobs.run_job(
            request, lambda: self._state.history.describe_events(name, time)
        )
        return _send_json(events)

    def get_zones(self, _: Request) -> Response:
        return _send_json(self._state.zones)

    async def get_land(self, request: Request) -> Response:
        zoom, column, row = (request.path_params[key] for key in ("zoom", "column", "row"))
        if zoom > MAX_TILE_ZOOM or max(column, row) >= 2**zoom:
            raise HTTPException(404, "no such tile")
        tile = await self._land_jobs.run_job(request, lambda: encode_land_tile(zoom, column, row))
        headers = {"Cache-Control": "private, max-age=86400"}
        return Response(tile, headers=headers, media_type="application/json")

    async def get_stream(self, request: Request) -> Response:
        stream = self._state.stream
        if stream.client_count >= MAX_CLIENTS:
            raise HTTPException(503, f"the limit is {MAX_CLIENTS} streams", {"Retry-After": "10"})
        headers = {**_NO_STORE, "X-Accel-Buffering": "no"}
        messages = iter(()) if request.method == "HEAD" else stream.iter_messages()
        return StreamingResponse(messages, headers=headers, media_type="text/event-stream")

    def _send_asset(self, package: str, name: str) -> Response:
        path = _require_found(self._assets.get((package, name)), "no such file")
        cache = "private, max-age=3600" if package in ("leaflet", "plotly") else "no-cache"
        return FileResponse(path, 200, {"Cache-Control": cache}, _MEDIA_TYPES[path.suffix])


def _require_found[T](value: T | None, message: str) -> T:
    if value is None:
        raise HTTPException(404, message)
    return value


def _send_json(value: object, status: int = 200, headers: Any = None) -> Response:
    return Response(encode_json(value), status, _NO_STORE | (headers or {}), "application/json")


async def _build_error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _send_json({"error": error.detail}, error.status_code, error.headers)
    return _send_json({"error": str(error)}, 500 if isinstance(error, SeakenError) else 400)
