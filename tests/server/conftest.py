import socket
import threading
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl
import pytest
import requests

from seaken.server.config import load_config
from seaken.server.service import open_service
from seaken.server.state import ServiceState
from tests.audit.scenes import (
    displace_reports,
    get_timestamp,
    make_anchored_track,
    make_track,
    make_traffic,
    select_minutes,
)
from tests.pipelines.live.fixtures import WebhookServer, encode_tracks, wait_until

JUMPING_MMSI, HOSTILE_NAME = 512_000_001, "<SCRIPT>ALERT(1)"
STATION_TOML = """id = "rock"\nlat = -41\nlon = 180\nantenna_height_m = 60
[area]\nsouth = -43\nnorth = -39\nwest = 177.5\neast = -177.5\n"""


class Service(NamedTuple):
    url: str
    state: ServiceState
    feed: socket.socket | None = None
    webhook: WebhookServer | None = None

    def get_json(self, path, **parameters):
        response = requests.get(f"{self.url}/api/{path}", parameters, timeout=120)
        response.raise_for_status()
        return response.json()


@contextmanager
def start_service(store, has_feed=True, **options):
    """Serve on a free port. The feed is a TCP connection to which the test writes."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        feeds = [f"rock=tcp://127.0.0.1:{listener.getsockname()[1]}"] * has_feed
        config = load_config(None, feeds, port=0, **options)
        with open_service(store, config, threading.Event()) as running:
            service = Service(*running, listener.accept()[0] if has_feed else None)
            yield service
        if service.feed:
            service.feed.close()


def encode_scene():
    """Four hours at the antimeridian, with a jump, a switch-off and two ships side by side."""
    static = {"mmsi": JUMPING_MMSI, "name": HOSTILE_NAME, "ship_type": 80, "time": get_timestamp(0)}
    return encode_tracks(
        make_traffic(),
        displace_reports(make_track(1, -30), select_minutes(200, 201), 1.0),
        make_track(2, -30, 5, minutes=(0, 60)),
        make_anchored_track(3, 20, 20, (0, 240)),
        make_anchored_track(4, 20.03, 20, (0, 240)),
        vessels=pl.DataFrame([static]),
    )


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """A service with a station and a webhook that has audited the scene."""
    directory = tmp_path_factory.mktemp("service")
    (station := directory / "station.toml").write_text(STATION_TOML)
    with (
        WebhookServer() as webhook,
        start_service(directory / "store", station=station, webhook=webhook.url) as running,
    ):
        running.feed.sendall(encode_scene())
        wait_until(lambda: (s := running.state.snapshot) and s.latest > get_timestamp(239))
        yield running._replace(webhook=webhook)
