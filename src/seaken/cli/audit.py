"""`seaken audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from seaken.cli.options import Ais, Output, Page, Terrain, Weather, add_ais_options

app = typer.Typer()

AnyStation = Annotated[
    Path | None,
    Option(metavar="FILE", help="The station's TOML file; adds range and outage checks."),
]
Reception = Annotated[
    str | None,
    Option(
        metavar="NAME|PATH",
        help="The reception model; default: parabolic with weather, else p2001.",
    ),
]
Stations = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A station's TOML file; adds range and outage checks. Repeatable."),
]
Receptions = Annotated[
    list[str] | None,
    Option(
        metavar="NAME|PATH",
        help="The reception model, once or once per station; default: calibrated on the input.",
    ),
]
Zones = Annotated[
    Path | None,
    Option(metavar="FILE", help="Areas, lines or points where ships should not anchor."),
]


@app.command("audit")
@add_ais_options
def run_audit_command(
    ais: Ais,
    output: Output = None,
    station: Stations = None,
    reception: Receptions = None,
    weather: Weather = None,
    terrain: Terrain = None,
    zones: Zones = None,
    buffer_m: Annotated[
        float | None,
        Option(
            metavar="M", help="Widen each zone by this much; default: 250 for lines and points."
        ),
    ] = None,
    model: Annotated[str, Option(metavar="NAME|PATH", help="The behavior model.")] = "default",
    report: Page = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Check vessels on this Dask scheduler's workers."),
    ] = None,
    **options: Any,
) -> None:
    """Find and rank anomalous reports, with evidence."""
    from seaken.pipelines.audit.batch import audit_ais
    from seaken.tabular.write import check_table_path, write_table

    check_table_path(output)
    findings = audit_ais(
        ais,
        station,
        reception,
        weather,
        zones,
        terrain=terrain,
        buffer_m=buffer_m,
        model=model,
        report=report,
        scheduler=scheduler,
        **options,
    )
    write_table(findings, output)
