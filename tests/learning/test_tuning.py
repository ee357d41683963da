import pytest

from seaken.errors import SeakenError
from seaken.learning.run import BaseJob
from seaken.learning.tuning import run_search, tune_job


def compute_quadratic_loss(trial):
    return (trial.suggest_float("x", -5, 5) - 2) ** 2


def suggest_settings(trial, job):
    return {name: trial.suggest_float(name, -5, 5) for name in "xy"}


def compute_job_loss(job):
    return (job.settings.get("x", 5) - 2) ** 2


def test_a_resumed_search_equals_an_uninterrupted_one(tmp_path):
    run_search(compute_quadratic_loss, trials=12, path=tmp_path / "search.json")
    requested = []
    resumed = run_search(
        lambda t: requested.append(t) or compute_quadratic_loss(t),
        trials=25,
        path=tmp_path / "search.json",
    )
    assert len(requested) == 13
    assert resumed.trials["x"].equals(run_search(compute_quadratic_loss, trials=25).trials["x"])
    assert resumed.best["x"] == pytest.approx(2, abs=0.3)


def test_the_defaults_are_tried_first_and_time_ends_the_search():
    job, trials = tune_job(BaseJob("bowl"), suggest_settings, compute_job_loss, {}, 99, 0, None)
    assert job == BaseJob("bowl")
    assert trials.select("trial", "loss").rows() == [(1, 9.0)]


def test_the_best_settings_are_returned_with_the_fixed_ones():
    job, trials = tune_job(
        BaseJob("bowl", settings={"y": 3}), suggest_settings, compute_job_loss, {}, 9, None, None
    )
    assert job.settings == {"x": trials["x"][trials["loss"].arg_min()], "y": 3}


def test_another_search_or_file_is_refused(tmp_path):
    path = tmp_path / "search.json"
    run_search(compute_quadratic_loss, trials=1, path=path, subject={"model": "gcn"})
    with pytest.raises(SeakenError, match="another model"):
        run_search(compute_quadratic_loss, trials=2, path=path, subject={"model": "gat"})
    path.write_text("[]")
    with pytest.raises(SeakenError, match="not a saved search"):
        run_search(compute_quadratic_loss, trials=2, path=path)
