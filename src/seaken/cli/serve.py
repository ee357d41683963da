"""`seaken serve`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from seaken.cli.audit import Zones
from seaken.cli.options import Terrain, Weather
from seaken.cli.signals import stop_on_signals

app = typer.Typer()

Webhooks = Annotated[
    list[str] | None, Option(metavar="URL", help="Post each finding here as JSON; repeatable.")
]
AlertKinds = Annotated[
    str | None, Option(metavar="KIND,...", help="Post only these kinds of finding.")
]
AlertMinScore = Annotated[
    float | None, Option(metavar="SCORE", help="Post a finding once it has this score, 0 to 1.")
]
Port = Annotated[int | None, Option(metavar="N", help="Default: 8000. 0 chooses a free port.")]


@app.command("serve")
def run_serve(
    store: Annotated[str, Argument(metavar="STORE", help="A directory, or s3://BUCKET/PREFIX.")],
    listen: Annotated[
        list[str] | None,
        Option(metavar="FEED=URL", help="A feed, as harbour=udp://127.0.0.1:10110; repeatable."),
    ] = None,
    station: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A station's TOML file; repeatable.")
    ] = None,
    zones: Zones = None,
    weather: Weather = None,
    terrain: Terrain = None,
    webhook: Webhooks = None,
    alert_kinds: AlertKinds = None,
    alert_min_score: AlertMinScore = None,
    host: Annotated[
        str | None,
        Option("--host", metavar="HOST", help="Default: 127.0.0.1. Others need SEAKEN_TOKEN."),
    ] = None,
    port: Port = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Settings, in TOML.")] = None,
) -> None:
    """Record and audit feeds, with a live map and alerts. With no feed, serve the history."""
    from seaken.server.config import load_config
    from seaken.server.service import run_service

    settings = load_config(
        config,
        listen or (),
        station=station,
        zones=zones,
        weather=weather,
        terrain=terrain,
        webhook=webhook,
        alert_kinds=alert_kinds.split(",") if alert_kinds else None,
        alert_min_score=alert_min_score,
        host=host,
        port=port,
    )
    with stop_on_signals() as stop:
        run_service(store, settings, stop)
