"""`seaken info` and `seaken convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seaken.cli.options import Ais, Output, add_ais_options

app = typer.Typer()


@app.command()
@add_ais_options
def info(ais: Ais, **options: Any) -> None:
    """Show the span, area and counts of AIS data."""
    from seaken.pipelines.io.summary import info

    print(info(ais, **options))


@app.command()
@add_ais_options
def convert(
    ais: Ais,
    output: Output = None,
    vessels: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Also write one row per ship.")
    ] = None,
    **options: Any,
) -> None:
    """Turn logs and provider files into the reports table."""
    from seaken.pipelines.io.convert import convert

    convert(ais, output, vessels, **options)
