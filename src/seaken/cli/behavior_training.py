"""`seaken behavior train`, `evaluate` and `tune`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from seaken.cli.options import Ais, Output, Page, add_ais_options, add_shared_options
from seaken.cli.training import ModelOutput, Trials, add_training_options, to_search_options

app = typer.Typer()

MODELS = (
    "default, xgboost, rule, gcn, gat, amo-gcn, gcn-gat, gat-lstm, lstm, amo-gcn-no-attention or "
    "amo-gcn-no-adjacency"
)

Model = Annotated[
    str | None, Option(metavar="NAME", help=f"{MODELS}. By default, the recipe's model.")
]
Truth = Annotated[
    Path | None,
    Option(
        metavar="FILE", help="Labels that replace the status: mmsi, behavior, time or start, end."
    ),
]
Split = Annotated[Literal["vessel", "random"], Option(help="Hold out whole vessels, or windows.")]
Test = Annotated[list[str] | None, Option(metavar="AIS", help="Another data set to score on.")]
FineTune = Annotated[
    str | None,
    Option(metavar="MODEL", help="Start from the model `shipped`, or from a model file."),
]


def _collect_label_options(
    *, truth: Truth = None, split: Split = "vessel", test: Test = None, fine_tune: FineTune = None
) -> dict[str, Any]:
    return {"truth": truth, "split": split, "test": test, "fine_tune": fine_tune}


@app.command("train")
@add_ais_options
@add_training_options
@add_shared_options(_collect_label_options)
def train_model(ais: Ais, output: ModelOutput, model: Model = None, **options: Any) -> None:
    """Train or fine-tune a model. Run it again to resume an interrupted run."""
    from seaken.pipelines.behavior.training import train_behavior

    train_behavior(ais, output, model, **options)


@app.command("evaluate")
@add_ais_options
@add_training_options
@add_shared_options(_collect_label_options)
def evaluate_models(
    ais: Ais,
    output: Output = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|PATH",
            help=f"To train and score: {MODELS}; or all. To score without training: shipped, "
            "or a model file. Repeat it to compare.",
        ),
    ] = None,
    report: Page = None,
    folds: Annotated[int, Option(metavar="N", help="The folds of a split by vessel.")] = 5,
    seeds: Annotated[int, Option(metavar="N", help="How many times each model is trained.")] = 1,
    **options: Any,
) -> None:
    """Score models on held-out data. -o OUT.json adds confusion matrices and learning curves."""
    from seaken.pipelines.behavior.training import evaluate_behavior
    from seaken.pipelines.training import check_evaluation_path, write_evaluation

    check_evaluation_path(output)
    scores = evaluate_behavior(ais, model, folds=folds, seeds=seeds, report=report, **options)
    write_evaluation(scores, output)


@app.command("tune")
@add_ais_options
@add_training_options
@add_shared_options(_collect_label_options)
def tune_model(
    ais: Ais, output: ModelOutput, model: Model = None, trials: Trials = 20, **options: Any
) -> None:
    """Search for settings, save the best model and print the trials. Run it again to resume."""
    from seaken.pipelines.behavior.training import tune_behavior
    from seaken.tabular.write import write_table

    write_table(tune_behavior(ais, output, model, trials=trials, **to_search_options(options)))
