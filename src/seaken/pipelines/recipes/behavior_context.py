"""Train the second stage of the shipped behavior model, and add it to a network's model file."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.behavior.context.examples import label_stops, sample_examples
from seaken.behavior.context.features import FEATURES, describe_stops
from seaken.behavior.context.model import ContextModel, find_network_stops
from seaken.behavior.context.neighbors import compute_hourly_positions, find_neighbors
from seaken.behavior.default.model import GraphModel
from seaken.behavior.default.motion import Motion, get_vessel_ids, sample_motion
from seaken.behavior.model import ANCHORED
from seaken.behavior.registry import find_model_file, save_model
from seaken.files import PathLike
from seaken.learning.forest import Forest
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes.behavior_model import GALVESTON
from seaken.pipelines.recipes.forest_export import export_forest
from seaken.tracks.clean import clean_tracks

BATCH_COUNT, BATCH_EXAMPLES, ROUNDS = 12, 5000, 200
BOOSTING = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "max_depth": 5,
    "learning_rate": 0.08,
    "min_child_weight": 3,
    "colsample_bynode": 0.5,
    "subsample": 0.8,
    "max_bin": 128,
}
MONOTONIC = {
    "network_anchored": 1,
    "network_anchored_high": 1,
    "offshore_km": 1,
    "nearest_m": 1,
    "neighbor_count": -1,
}


class LabelledStops(NamedTuple):
    motion: Motion
    stops: pl.DataFrame
    """One row per window, as `sample_examples` requires; `label` may be null."""


def read_labelled_stops(
    network: GraphModel, sources: Sequence[PathLike], anchorages: PathLike
) -> LabelledStops:
    """Describe and label the stops of the vessels that never entered `GALVESTON`.

    Args:
        network: The first stage.
        sources: AIS inputs.
        anchorages: A CSV file of boxes, with `west`, `south`, `east` and `north`.
    """
    ais = read_ais(list(sources))
    entered = ais.reports.filter(GALVESTON.contains(pl.col("lat"), pl.col("lon")))["mmsi"].unique()
    tracks = clean_tracks(ais.reports.filter(~pl.col("mmsi").is_in(entered.implode()))).reports
    neighbors = find_neighbors(compute_hourly_positions(tracks), ais.vessels)
    motion, is_sampled = sample_motion(tracks)
    tracks = tracks.filter(is_sampled)
    stops = find_network_stops(network, motion, get_vessel_ids(tracks)).stops
    table = describe_stops(stops, motion, tracks["mmsi"].to_numpy(), ais.vessels, neighbors)
    west, south, east, north = pl.read_csv(Path(anchorages))["west", "south", "east", "north"]
    in_anchorage = np.zeros(len(table), bool)
    lat, lon = table["lat"].to_numpy(), table["lon"].to_numpy()
    for box in zip(west, south, east, north, strict=True):
        in_anchorage |= (lon > box[0]) & (lat > box[1]) & (lon < box[2]) & (lat < box[3])
    first, last = stops.node_rows[stops.windows - [0, 1]].T
    table = table.with_columns(
        first_row=first,
        stop_row=last + 1,
        in_anchorage=in_anchorage,
        status=tracks["status"].gather((first + last) // 2),
    )
    return LabelledStops(motion, table.with_columns(label=label_stops()))


def train_stop_forest(network: GraphModel, labelled: LabelledStops, seed: int = 0) -> Forest:
    import xgboost

    rng, stops = np.random.default_rng(seed), labelled.stops.drop_nulls("label")
    examples = pl.concat(
        sample_examples(rng, network, labelled.motion, stops, BATCH_EXAMPLES)
        for _ in range(BATCH_COUNT)
    )
    rows = xgboost.DMatrix(examples.select(FEATURES).to_numpy(), examples["label"] == ANCHORED)
    constraints = tuple(MONOTONIC.get(name, 0) for name in FEATURES)
    settings = BOOSTING | {"monotone_constraints": constraints, "seed": seed}
    return export_forest(xgboost.train(settings, rows, ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ais", nargs="+", type=Path, help="AIS inputs, with or without a status")
    parser.add_argument("--anchorages", type=Path, required=True, help="a CSV file of boxes")
    parser.add_argument("--network", default="default", help="the result of `behavior remake`")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the model file to write")
    arguments = parser.parse_args()
    file = find_model_file(arguments.network)
    network = GraphModel.from_file(file)
    labelled = read_labelled_stops(network, arguments.ais, arguments.anchorages)
    note = {
        "sources": [path.name for path in (*arguments.ais, arguments.anchorages)],
        "labels": "model-labelled from whole stops, official anchorages and the reported status",
        "labelled_stops": labelled.stops["label"].count(),
    }
    model = ContextModel(network, train_stop_forest(network, labelled))
    save_model(model, arguments.output, file.note | {"second_stage": note})


if __name__ == "__main__":
    main()
