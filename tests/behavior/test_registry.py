import numpy as np
import pytest

from seaken.behavior.evaluation import train_model
from seaken.behavior.model import Job
from seaken.behavior.partitions import split_train_val
from seaken.behavior.registry import ABLATIONS, PAPER_NETWORKS, load_model, save_model
from seaken.errors import SeakenError
from seaken.learning.model_file import ModelFile, write_model_file
from seaken.learning.run import FitOptions
from tests.behavior.fleet import make_fleet

SMALL = {"hidden": 16, "batch_size": 16, "dropout": 0.1}
JOBS = [
    Job("rule"),
    Job("xgboost", options=FitOptions(epochs=5)),
    Job("gcn-gat", "paper", SMALL, options=FitOptions(epochs=12)),
    *(
        Job(name, settings=SMALL, options=FitOptions(steps=40))
        for name in PAPER_NETWORKS + ABLATIONS
    ),
]


@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.model}-{job.recipe}")
def test_each_model_learns_and_round_trips_through_file(job, tmp_path):
    partition = split_train_val(make_fleet(8), job.recipe, "vessel", seed=0)
    model, _ = train_model(partition, job)
    test = make_fleet(
        3, 300_000_000, count=70, position=(48.0, -5.0 if job.recipe == "paper" else 180)
    )
    probabilities = model.probabilities(test)
    predicted, labels = probabilities.argmax(axis=1), test["label"].to_numpy()
    assert ((predicted == 0) == (labels == 0)).all()
    if job.recipe == "default":  # raw angles need far more vessels to separate the classes
        assert (predicted == labels).all()

    save_model(model, tmp_path / "model", {})
    loaded = load_model(tmp_path / "model")
    assert np.array_equal(loaded.probabilities(test), probabilities)
    positions_only = make_fleet(1, count=7, heading=None, cog=None, sog=None)
    assert loaded.probabilities(positions_only).sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("name", ["gcn-gat", "gat-lstm", "lstm"])
def test_layers_changes_the_depth_and_an_unapplied_stored_value_is_ignored(name, tmp_path):
    partition = split_train_val(make_fleet(8), "default", "vessel", seed=0)
    jobs = (Job(name, settings=SMALL | s, options=FitOptions(steps=1)) for s in ({}, {"layers": 3}))
    default, deep = (train_model(partition, job)[0].to_file() for job in jobs)
    assert len(deep.arrays) > len(default.arrays)
    default.settings["layers"] = 5
    for file in (default, deep):
        write_model_file(file, tmp_path / "model")
        assert load_model(tmp_path / "model").to_file().arrays.keys() == file.arrays.keys()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gcn", "no pretrained weights"), ("absent.safetensors", "no such model file")],
)
def test_missing_model_error_gives_cause(name, cause):
    with pytest.raises(SeakenError, match=cause):
        load_model(name)


@pytest.mark.parametrize(
    ("model", "cause"),
    [("gcn", "do not fit"), ("xgboost", "do not fit"), ("os.system", "unknown model type")],
)
def test_file_that_mismatches_its_model_type_is_rejected(model, cause, tmp_path):
    invalid_arrays = {"trees": np.frombuffer(b"{junk}", np.uint8)}
    write_model_file(ModelFile("behavior", model, arrays=invalid_arrays), tmp_path / "odd")
    with pytest.raises(SeakenError, match=f"odd: .*{cause}"):
        load_model(tmp_path / "odd")
