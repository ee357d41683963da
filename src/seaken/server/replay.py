"""`seaken demo --serve`: the simulated scene, replayed into the service as a live feed."""

import logging
import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import polars as pl

from seaken.geo.station import load_station
from seaken.pipelines.simulate import simulate_world
from seaken.server.config import load_config
from seaken.server.service import open_service, wait_for_stop

log = logging.getLogger(__name__)

SPEED = 30
"""Simulated seconds per second, after the first day, which is sent at once."""
STEP_S = 0.5


def serve_demo(scene: str, port: int | None, stop: threading.Event, days: int = 3) -> None:
    """Simulate `days` days in the box `scene`, and serve their replay until `stop` is set."""
    with (
        tempfile.TemporaryDirectory(prefix="seaken-demo-") as directory,
        socket.create_server(("127.0.0.1", 0)) as feed_socket,
    ):
        log.info(f"Simulating {days} days of ships and weather off the Riviera")
        world = simulate_world(Path(directory, "world"), days, bbox=scene)
        feed = f"{load_station(world.station).id}=tcp://127.0.0.1:{feed_socket.getsockname()[1]}"
        config = load_config(None, [feed], station=world.station, weather=world.weather, port=port)
        config = config.model_copy(update={"webhook": [], "token": None})  # not the environment's
        arguments = feed_socket, world.log, stop
        threading.Thread(target=_replay_log, args=arguments, daemon=True).start()
        with open_service(Path(directory, "store"), config, stop, is_simulated=True) as service:
            print(f"\nOpen {service.url} in a browser. Ctrl-C ends the replay.", flush=True)
            wait_for_stop(stop)


def _replay_log(feed_socket: socket.socket, path: Path, stop: threading.Event) -> None:
    lines = pl.Series(path.read_text().splitlines(keepends=True))
    seconds = lines.str.extract(r"c:(\d{10})").cast(pl.Int64).forward_fill().cum_max()
    sent_count, until_s = 0, seconds[0] + 86_400
    with suppress(OSError), feed_socket.accept()[0] as connection:
        while not stop.wait(STEP_S):
            due_count = seconds.search_sorted(until_s)
            connection.sendall("".join(lines[sent_count:due_count]).encode())
            sent_count, until_s = due_count, until_s + int(SPEED * STEP_S)
