"""`seaken events`, `places` and `density`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from seaken.cli.behavior import Model
from seaken.cli.options import Ais, Output, Page, add_ais_options
from seaken.cli.store import Scheduler

events_app = typer.Typer()
app = typer.Typer()

_FORMATS = "GeoJSON, GeoPackage, shapefile or GeoParquet"
Zones = Annotated[
    Path | None, Option(metavar="FILE", help=f"Named ports, terminals or areas: {_FORMATS}.")
]


@events_app.command("port-calls")
@add_ais_options
def write_port_calls(
    ais: Ais,
    output: Output = None,
    zones: Zones = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List port calls, with the time waiting and at berth."""
    from seaken.pipelines.events.calls import list_port_calls

    _write_result(
        output,
        list_port_calls,
        ais,
        zones,
        model=model,
        report=report,
        scheduler=scheduler,
        **options,
    )


@events_app.command("voyages")
@add_ais_options
def write_voyages(
    ais: Ais,
    output: Output = None,
    zones: Zones = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List the voyages between port calls."""
    from seaken.pipelines.events.calls import list_voyages

    _write_result(
        output, list_voyages, ais, zones, model=model, report=report, scheduler=scheduler, **options
    )


@events_app.command("encounters")
@add_ais_options
def write_encounters(
    ais: Ais,
    output: Output = None,
    zones: Zones = None,
    all_kinds: Annotated[
        bool, Option("--all", help="Also ships' boats, and neighbors and tugs near land.")
    ] = False,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List transfers and other meetings of two vessels."""
    from seaken.pipelines.events.encounters import list_encounters

    _write_result(
        output,
        list_encounters,
        ais,
        zones,
        all_kinds=all_kinds,
        model=model,
        report=report,
        scheduler=scheduler,
        **options,
    )


@events_app.command("fishing")
@add_ais_options
def write_fishing_events(
    ais: Ais,
    output: Output = None,
    zones: Zones = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List the periods in which a vessel is fishing."""
    from seaken.pipelines.events.tracks import list_fishing_events

    _write_result(
        output,
        list_fishing_events,
        ais,
        zones,
        model=model,
        report=report,
        scheduler=scheduler,
        **options,
    )


@events_app.command("crossings")
@add_ais_options
def write_crossings(
    ais: Ais,
    zones: Annotated[Path, Option(metavar="FILE", help=f"Polygons, lines or points: {_FORMATS}.")],
    output: Output = None,
    buffer_m: Annotated[
        float | None,
        Option(
            metavar="M",
            help="Widen every zone by M on each side; default: 250 for lines and points.",
        ),
    ] = None,
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List each crossing of a zone, with its speed and the vessel's cruising speed."""
    from seaken.pipelines.events.tracks import list_crossings

    _write_result(
        output, list_crossings, ais, zones, buffer_m, report=report, scheduler=scheduler, **options
    )


@events_app.command("tracks")
@add_ais_options
def write_tracks(
    ais: Ais,
    output: Output = None,
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List each track, as a line in a spatial format."""
    from seaken.pipelines.events.tracks import list_tracks

    _write_result(output, list_tracks, ais, report=report, scheduler=scheduler, **options)


@app.command("places")
@add_ais_options
def write_places(
    ais: Ais,
    output: Output = None,
    zones: Zones = None,
    queue: Annotated[
        Path | None, Option(metavar="OUT", help="Also write each place's hourly queue.")
    ] = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Find berths and anchorages, with their calls, stays, waits and queues."""
    from seaken.pipelines.events.calls import list_places
    from seaken.pipelines.io.output_validation import check_distinct_paths
    from seaken.tabular.write import check_table_path, write_table

    check_table_path(output)
    check_table_path(queue)
    check_distinct_paths([output, queue], [*ais, zones])
    result = list_places(ais, zones, model=model, report=report, scheduler=scheduler, **options)
    if queue:
        write_table(result.queues, queue)
    write_table(result.places, output)


@app.command("density")
@add_ais_options
def write_density(
    ais: Ais,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="A GeoTIFF (.tif), NetCDF (.nc), table or page; default: CSV on standard output.",
        ),
    ] = None,
    cell_deg: Annotated[float, Option(metavar="D", help="The side of a cell, in degrees.")] = 0.01,
    by: Annotated[
        Literal["ship_type", "behavior", "activity"] | None,
        Option(help="One row per cell, or one band, for each value."),
    ] = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Map the hours that vessels spend in each cell of a grid."""
    from seaken.pipelines.events.density import compute_density
    from seaken.tabular.write import write_table

    density = compute_density(
        ais, cell_deg, by, output=output, model=model, report=report, scheduler=scheduler, **options
    )
    if output is None:
        write_table(density)


def _write_result(
    output: Path | None, list_events: Callable[..., Any], *arguments: Any, **options: Any
) -> None:
    from seaken.pipelines.events.job import write_events
    from seaken.tabular.write import check_table_path

    check_table_path(output)
    write_events(list_events(*arguments, **options), output)
