"""Options that the training commands of both tasks share."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from seaken.cli.options import Seed, add_shared_options
from seaken.learning.run import FitOptions

ModelOutput = Annotated[Path, Option("-o", "--output", metavar="OUT", help="The model file.")]
Trials = Annotated[int, Option(metavar="N", help="Trials in all, with earlier ones.")]


def _parse_training_options(
    *,
    recipe: Annotated[
        Literal["default", "paper"] | None,
        Option(help="How data is prepared and a network trained."),
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A hyperparameter; repeat it.")
    ] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="Maximum epochs per run.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Maximum optimizer steps.")] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="Maximum minutes per run; in tune, per search.")
    ] = None,
    seed: Seed = 0,
    device: Annotated[Literal["auto", "cpu", "gpu"], Option(help="Where networks train.")] = "auto",
    checkpoints: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the last and best checkpoints here.")
    ] = None,
) -> dict[str, Any]:
    if any("=" not in pair for pair in settings or ()):
        raise BadParameter("write it as NAME=VALUE, such as dropout=0.2", param_hint="--set")
    pairs = (pair.split("=", 1) for pair in settings or ())
    seconds = minutes and 60 * minutes
    return {
        "recipe": recipe,
        "settings": {name: _parse_value(text) for name, text in pairs},
        "fit": FitOptions(
            seed, epochs, steps, seconds, device=device, checkpoints=checkpoints, progress=True
        ),
    }


add_training_options = add_shared_options(_parse_training_options)
"""Adds the training options, which the command receives as `recipe`, `settings` and `fit`."""


def to_search_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` with `--minutes` applied to the whole search instead of each run."""
    return options | {
        "seconds": options["fit"].seconds,
        "fit": replace(options["fit"], seconds=None),
    }


def _parse_value(text: str) -> Any:
    """Parse a JSON value, or else return `text`."""
    try:
        return json.loads(text)
    except ValueError:
        return text
