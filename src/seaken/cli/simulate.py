"""The `simulate` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from seaken.cli.options import Bbox, Seed

app = typer.Typer()


@app.command()
def simulate(
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")],
    days: Annotated[int, Option(metavar="N", help="The number of days to simulate.")] = 30,
    seed: Seed = 0,
    station: Annotated[
        Path | None, Option(metavar="FILE", help="By default, the reception paper's station.")
    ] = None,
    climate: Annotated[
        str, Option(metavar="NAME", help="mediterranean, temperate, upwelling or desert.")
    ] = "mediterranean",
    bbox: Bbox = None,
    ships: Annotated[
        int | None, Option(metavar="N", help="By default, 40 to 400, scaled by sea area.")
    ] = None,
) -> None:
    """Simulate a station's log, reference feed and weather."""
    from rich.console import Console
    from rich.progress import Progress

    from seaken.pipelines.simulate import simulate_world

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Simulating", total=days)
        simulate_world(out, days, seed, station, climate, bbox, ships, lambda: bar.advance(task))
