"""`seaken reception train`, `evaluate` and `tune`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from seaken.cli.options import Output, Page, StationFile, Terrain, Weather
from seaken.cli.training import ModelOutput, Trials, add_training_options, to_search_options

app = typer.Typer()

MODELS = "march, sage-jk, gcn, gat, xgboost, xgboost-informed or climatology"

Labels = Annotated[Path, typer.Argument(metavar="LABELS", help="The result of `reception label`.")]
Model = Annotated[
    str | None,
    Option(metavar="NAME", help=f"{MODELS}. By default march with weather, else climatology."),
]


@app.command("train")
@add_training_options
def train_model(
    labels: Labels,
    station: StationFile,
    output: ModelOutput,
    weather: Weather = None,
    terrain: Terrain = None,
    model: Model = None,
    **options: Any,
) -> None:
    """Fit a reception model to labels. Run it again to resume after an interruption."""
    from seaken.pipelines.reception.training import train_reception

    train_reception(labels, station, model, output, weather=weather, terrain=terrain, **options)


@app.command("evaluate")
@add_training_options
def evaluate_models(
    labels: Labels,
    station: StationFile,
    output: Output = None,
    weather: Weather = None,
    terrain: Terrain = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|PATH",
            help=f"To train and score: {MODELS}. To score only: p2001, parabolic or a model "
            "file. Repeat it to compare, or give all.",
        ),
    ] = None,
    report: Page = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Score on N labels, and 20 N of contested cells.")
    ] = None,
    recent: Annotated[
        bool, Option("--recent", help="Give models the receptions of the preceding hours too.")
    ] = False,
    **options: Any,
) -> None:
    """Score models on days excluded from training. -o OUT.json has every metric."""
    from seaken.pipelines.reception.evaluation import evaluate_reception
    from seaken.pipelines.training import check_evaluation_path, write_evaluation

    check_evaluation_path(output)
    options |= {"weather": weather, "terrain": terrain, "sample": sample, "report": report}
    write_evaluation(evaluate_reception(labels, station, model, recent=recent, **options), output)


@app.command("tune")
@add_training_options
def tune_model(
    labels: Labels,
    station: StationFile,
    output: ModelOutput,
    weather: Weather = None,
    terrain: Terrain = None,
    model: Model = None,
    trials: Trials = 20,
    **options: Any,
) -> None:
    """Search for settings, save the best model and print the trials. Run it again to resume."""
    from seaken.pipelines.reception.training import tune_reception
    from seaken.tabular.write import write_table

    options |= {"weather": weather, "terrain": terrain, "trials": trials}
    write_table(tune_reception(labels, station, output, model, **to_search_options(options)))
