"""`seaken behavior classify`, `episodes` and `remake`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from seaken.cli.options import Ais, Output, Page, Seed, add_ais_options
from seaken.cli.store import Scheduler

app = typer.Typer()

Model = Annotated[
    str, typer.Option(metavar="NAME|PATH", help="default, rule, or a trained model's file.")
]


@app.command("classify")
@add_ais_options
def classify_reports(
    ais: Ais,
    output: Output = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """Label every report underway, anchored, moored or unknown, with its activity."""
    from seaken.pipelines.behavior.classification import write_behavior

    write_behavior(ais, output, "classified", model, report=report, scheduler=scheduler, **options)


@app.command("episodes")
@add_ais_options
def list_episodes(
    ais: Ais,
    output: Output = None,
    zones: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Named areas, for the `place` column.")
    ] = None,
    model: Model = "default",
    report: Page = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> None:
    """List each vessel's passages and stationary episodes."""
    from seaken.pipelines.behavior.classification import write_behavior

    write_behavior(
        ais, output, "episodes", model, zones=zones, report=report, scheduler=scheduler, **options
    )


@app.command("remake")
def remake_model(
    ais: Ais,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT", help="The model file.")],
    leave_out: Annotated[
        str | None,
        typer.Option(
            metavar="WEST,SOUTH,EAST,NORTH",
            help="Exclude vessels with any report in this box; by default, around Galveston.",
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Stop after N steps.")] = None,
    seed: Seed = 0,
) -> None:
    """Train a model with the shipped model's recipe; the data needs no labels."""
    from seaken.learning.run import FitOptions
    from seaken.pipelines.recipes.behavior_model import GALVESTON, remake_behavior_model

    options = FitOptions(seed=seed, steps=steps, progress=True)
    remake_behavior_model(ais, output, leave_out or GALVESTON, options)
