"""Train and predict every network on a CUDA GPU, and compare its predictions with the CPU's.

    python -m benchmarks.gpu [behavior] [reception]

The reception models are those of `benchmarks.reception_comparison`. The CPU maps of the paper's
networks take minutes, so the two devices are compared on a sample of the test labels.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import seaken
from benchmarks.reception_comparison import FIRST_WORLD, World
from seaken.behavior.registry import ABLATIONS, PAPER_NETWORKS
from seaken.reception.models.registry import open_model
from seaken.reception.training.evaluation import predict_examples


def hide_gpu():
    return mock.patch("torch.cuda.is_available", return_value=False)


def time_call(function, *arguments, **keywords):
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def measure_behavior():
    with tempfile.TemporaryDirectory() as directory:
        world = seaken.simulate_world(directory, days=2, bbox="5.5,41.5,10,44.5")
        reports, path = seaken.read_ais(world.log).reports, Path(directory, "model")
        for name in ("default", *PAPER_NETWORKS, *ABLATIONS):
            fit = seaken.FitOptions(steps=200, device="gpu")
            _, train_s = time_call(seaken.train_behavior, reports, path, name, fit=fit)
            on_gpu, gpu_s = time_call(seaken.classify_behavior, reports, model=path)
            with hide_gpu():
                on_cpu, cpu_s = time_call(seaken.classify_behavior, reports, model=path)
            print(
                f"{name}: 200 steps in {train_s:.1f} s; {len(reports):,} reports in {gpu_s:.2f} s "
                f"(CPU {cpu_s:.2f} s); {on_gpu['behavior'].ne(on_cpu['behavior']).sum()} differ, "
                f"confidence by at most {(on_gpu['confidence'] - on_cpu['confidence']).abs().max()}"
            )


def measure_reception():
    world = World(FIRST_WORLD)
    station, terrain, cube, _ = world.data
    hours = world.test.hours[:6]
    sample = world.test[np.isin(world.test.hour, hours)].sample_rows(200)
    for name in ("march", "sage-jk", "gcn", "gat"):
        path = world.ensure_model_file(name)
        with hide_gpu():
            on_cpu = predict_examples(open_model(path), station, terrain, cube, sample).probability
        model = open_model(path)
        on_gpu = predict_examples(model, station, terrain, cube, sample).probability
        _, seconds = time_call(list, model.predict(station, terrain, cube.sel(hour=hours)))
        print(
            f"{name}: {seconds / len(hours):.3f} s a map over {len(hours)} hours; "
            f"probabilities differ from the CPU's by at most {abs(on_gpu - on_cpu).max():.1e}"
        )


def main():
    if not torch.cuda.is_available():
        print("skipped: torch finds no CUDA GPU")
        return
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    jobs = {"behavior": measure_behavior, "reception": measure_reception}
    for name in sys.argv[1:] or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
