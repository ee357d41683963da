"""`seaken reception range`, `label`, `calibrate`, `network` and `predict`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from seaken.cli.options import (
    Ais,
    Output,
    Page,
    StationFile,
    Terrain,
    Weather,
    add_ais_options,
)
from seaken.cli.store import Scheduler

app = typer.Typer()


@app.command("range")
@add_ais_options
def measure_range(
    ais: Ais,
    station: StationFile,
    by: Annotated[
        Literal["bearing", "hour", "ship"] | None, Option(help="One table; by default all three.")
    ] = None,
    output: Output = None,
    report: Page = None,
    **options: Any,
) -> None:
    """Measure reception range by bearing and by hour, from the station's log only."""
    from seaken.pipelines.reception.range import write_reception_range

    write_reception_range(ais, station, output, report, by, **options)


@app.command("label")
@add_ais_options
def label_cells(
    ais: Ais,
    station: StationFile,
    reference: Annotated[
        list[str] | None,
        Option(metavar="AIS", help="Positions from another source; may be repeated. Optional."),
    ] = None,
    output: Output = None,
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Label each hour's cells as received or missed."""
    from seaken.pipelines.reception.labels import write_reception_labels

    write_reception_labels(
        ais, station, reference or None, output, report, scheduler=scheduler, **options
    )


@app.command("calibrate")
@add_ais_options
def calibrate_station(
    ais: Ais,
    station: StationFile,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="MODEL",
            help="The model file. Without it, the range by bearing as CSV on standard output.",
        ),
    ] = None,
    report: Page = None,
    terrain: Terrain = None,
    **options: Any,
) -> None:
    """Fit a model of the station to its own log, and rate the installation."""
    from seaken.pipelines.reception.calibration import write_calibration

    write_calibration(ais, station, output, report, terrain, **options)


@app.command("network")
@add_ais_options
def measure_network(
    ais: Ais,
    station: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A station's TOML file; may be repeated. Default: message 4."),
    ] = None,
    by: Annotated[Literal["station", "cell"], Option(help="The table to write.")] = "station",
    output: Output = None,
    report: Page = None,
    **options: Any,
) -> None:
    """Measure each station's coverage, the joint coverage, and what only one station receives."""
    from seaken.pipelines.reception.network import write_reception_network

    write_reception_network(ais, station or (), output, report, by, **options)


@app.command("predict")
@add_ais_options
def predict_maps(
    station: StationFile,
    model: Annotated[
        str | None,
        Option(
            metavar="NAME|PATH",
            help="p2001, parabolic or a model file; by default parabolic with weather, else p2001.",
        ),
    ] = None,
    weather: Weather = None,
    terrain: Terrain = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="Received and missed cells to mark on a figure.")
    ] = None,
    recent: Annotated[
        list[str] | None,
        Option(
            metavar="AIS",
            help="The station's log. Without weather, the map is for the hour after its end.",
        ),
    ] = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Map the probability of reception: as a table, .nc, .geojson, .png or .html."""
    from seaken.pipelines.reception.maps import check_map_path, open_maps, write_maps

    check_map_path(output, labels)
    maps = open_maps(station, model, weather, terrain, recent=recent or None, **options)
    write_maps(maps, output, labels)
