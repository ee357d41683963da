"""The cost of reception maps and of training, compared with plain PyTorch Geometric.

    python -m benchmarks.reception_speed [year] [train] [maps]

It uses the first world and the models of `reception_comparison`, and makes them if they are absent.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from benchmarks import cube
from benchmarks.measure import measure_call, measure_command
from benchmarks.reception_comparison import FIRST_WORLD, World
from seaken.environment.features import feature_blocks
from seaken.reception.models.march.inputs import compute_inputs, list_required_features
from seaken.reception.models.paper.cones import build_cones
from seaken.reception.models.registry import open_model

SAMPLE_SIZE, BATCH_SIZE = 192, 32


def measure_reference_map(model, station, features, ships):
    """Return probabilities for a sample of graphs, and CPU time scaled by nodes to a full map.

    The graphs are built and batched beforehand, which favours the reference implementation.
    """
    x, graphs = torch.from_numpy(model.scale(features.T.copy())), []
    for ship in ships:
        cone = build_cones(station, [ship], model.settings.aperture_deg)
        graphs.append(Data(x[cone.cell], torch.from_numpy(cone.to_edge_index())))
    batches = [
        Batch.from_data_list(graphs[i : i + BATCH_SIZE]) for i in range(0, len(graphs), BATCH_SIZE)
    ]
    with torch.inference_mode():
        model.network.forward_reference(batches[0].x, batches[0].edge_index, batches[0].batch)
        start_s = time.process_time()
        log_odds = torch.cat(
            [model.network.forward_reference(b.x, b.edge_index, b.batch) for b in batches]
        )
        seconds = time.process_time() - start_s
    all_cones = build_cones(station, np.arange(station.grid.size), model.settings.aperture_deg)
    print(f"a map: {len(all_cones.cell):,} nodes and {all_cones.linked.sum():,} edges")
    node_fraction = sum(graph.num_nodes for graph in graphs) / len(all_cones.cell)
    return model.calibration.to_probability(log_odds.numpy()), seconds / node_fraction


def measure_maps(world):
    torch.set_num_threads(1)
    station, cells = world.data.station, np.arange(world.data.station.grid.size)
    day = world.data.cube.sel(hour=world.test.hours[:24])
    sage, march = (open_model(world.ensure_model_file(name)) for name in ("sage-jk", "march"))
    ((_, features),) = feature_blocks(day.isel(hour=[0]), sage.features)
    ships = np.random.default_rng(0).choice(cells, SAMPLE_SIZE, replace=False)
    expected, before_s = measure_reference_map(sage, station, features[0], ships)
    start_s = time.process_time()
    actual = sage.predict_cones(station, features, cells)[0]
    actual_s, error = time.process_time() - start_s, np.abs(actual[ships] - expected).max()
    peer_s = (before_s + measure_reference_map(sage, station, features[0], ships)[1]) / 2
    print(f"plain PyTorch Geometric: {peer_s:.1f} CPU s a map, timed before and after seaken")
    print(
        f"sage-jk: {actual_s:.1f} CPU s, {peer_s / actual_s:.1f} times as fast, error {error:.1e}"
    )

    ((_, block),) = feature_blocks(day, list_required_features(march.inputs, station))
    cases = {
        "the same features in memory": lambda: march.build_predictor(station)(
            day["hour"].values, compute_inputs(station, block, march.inputs)
        ),
        "the NetCDF files": lambda: list(march.predict(station, None, day)),
    }
    for source, predict in cases.items():
        seconds = measure_call(predict, repeats=5).cpu_s
        print(
            f"march, a day from {source}: {seconds:.3f} CPU s, {24 * peer_s / seconds:,.0f} times"
        )


def measure_year(world):
    """Map the synthetic, compressed year of weather that `benchmarks.cube` writes."""
    for name in ("month", "year"):
        if not (cube.DIRECTORY / name).exists():
            cube.INPUT_WRITERS[name](cube.DIRECTORY / name)
    with tempfile.TemporaryDirectory() as directory:
        inputs = ["--station", world.files.station, "--weather", cube.DIRECTORY / "year"]
        options = ["--model", world.ensure_model_file("march"), "-o", Path(directory, "maps.nc")]
        cost = measure_command("reception", "predict", *inputs, *options)
    print(f"march, {cube.HOURS * cube.MONTHS:,} hourly maps, NetCDF to NetCDF: {cost}")


def measure_training(world):
    with tempfile.TemporaryDirectory() as directory:
        inputs = ["--station", world.files.station, "--weather", world.files.weather]
        cost = measure_command(
            "reception", "train", world.labels, *inputs, "-o", Path(directory, "m")
        )
    print(f"march, trained on 90 days: {cost}")


if __name__ == "__main__":
    # `maps` is last, because a new process inherits its parent's peak RSS.
    cases = {"year": measure_year, "train": measure_training, "maps": measure_maps}
    for name in sys.argv[1:] or cases:
        cases[name](World(FIRST_WORLD))
