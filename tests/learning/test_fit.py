import logging

import numpy as np
import pytest
import torch
from torch import nn

from seaken.errors import SeakenError
from seaken.learning.fit import Schedule, run_training
from seaken.learning.run import FitOptions

X = torch.linspace(-1, 1, 64)[:, None]
SCHEDULE = Schedule(epochs=6, learning_rate=0.05, cosine=True, clip_norm=5.0)


def build_network():
    return nn.Sequential(nn.Linear(1, 8), nn.Dropout(0.1), nn.Linear(8, 1))


def compute_squared_error(network, batch):
    return (network(batch[0]) - batch[1]).square().mean()


def draw_batches(random):
    for rows in random.permutation(64).reshape(8, 8):
        yield X[rows], 3 * X[rows]


def train_network(validation=((X, 3 * X),), schedule=SCHEDULE, data=draw_batches, **options):
    return run_training(
        build_network, compute_squared_error, data, validation, schedule, FitOptions(**options)
    )


def has_equal_weights(one, other):
    return all(map(torch.equal, one.parameters(), other.parameters(), strict=True))


def test_it_learns_quietly_and_leaves_nothing_behind(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    network, history = train_network()
    assert compute_squared_error(network, (X, 3 * X)) < 0.02
    assert [row["step"] for row in history.curves] == [8, 16, 24, 32, 40, 48]
    assert history.stopped == "epochs"
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr() == ("", "")


def test_the_seed_decides_the_weights():
    assert has_equal_weights(train_network(seed=1)[0], train_network(seed=1)[0])
    assert not has_equal_weights(train_network(seed=1)[0], train_network(seed=2)[0])


def test_it_stops_early_and_keeps_the_best_epoch():
    opposite = (X, -3 * X)
    network, history = train_network(
        [opposite], Schedule(epochs=50, learning_rate=0.01, patience=2)
    )
    assert (history.stopped, history.best_epoch, len(history.curves)) == ("patience", 1, 3)
    kept = compute_squared_error(network, opposite).item()
    assert kept == pytest.approx(history.curves[0]["validation_loss"])


def test_a_step_budget_ends_it_within_an_epoch():
    _, history = train_network(validation=(), steps=11)
    assert (history.stopped, history.steps, history.best_epoch) == ("steps", 11, 2)


@pytest.mark.parametrize("budget", ["seconds", "cpu_seconds"])
def test_a_time_budget_ends_it(budget):
    assert train_network(epochs=10**6, **{budget: 0.02})[1].stopped == budget


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, caplog):
    drawn = 0

    def draw_failing_batches(random):
        nonlocal drawn
        for batch in draw_batches(random):
            if (drawn := drawn + 1) > 30:
                raise MemoryError
            yield batch

    with pytest.raises(MemoryError):
        train_network(data=draw_failing_batches, checkpoints=tmp_path)
    with caplog.at_level(logging.INFO):
        resumed, history = train_network(checkpoints=tmp_path)
    whole, whole_history = train_network()
    assert "resuming after epoch 3" in caplog.text
    assert has_equal_weights(resumed, whole)
    assert history.curves == whole_history.curves
    ranked = sorted(history.curves, key=lambda row: row["validation_loss"])
    expected = {"last.ckpt", *(f"best-{row['epoch']}.ckpt" for row in ranked[:3])}
    assert {path.name for path in tmp_path.glob("*/*")} == expected


def test_other_data_does_not_resume_from_a_checkpoint(tmp_path):
    train_network(checkpoints=tmp_path)
    network, _ = train_network((), data=lambda _: [(X, -X)] * 8, checkpoints=tmp_path)
    assert network(torch.ones(1)).item() == pytest.approx(-1, abs=0.2)


def test_a_change_after_the_first_batches_does_not_resume(tmp_path):
    def train_on_labels(labels):
        def draw_rows(_):
            return [(X, float(label) * X) for label in labels]

        options = FitOptions(checkpoints=tmp_path)
        arguments = build_network, compute_squared_error, draw_rows, (), SCHEDULE, options
        return run_training(*arguments, [labels])[0](torch.ones(1)).item()

    assert train_on_labels(np.full(20, 3)) > 2
    assert train_on_labels(np.r_[3, 3, np.full(18, -3)]) < 0


def test_a_damaged_checkpoint_is_named(tmp_path):
    train_network(checkpoints=tmp_path, epochs=1)
    next(tmp_path.glob("*/last.ckpt")).write_bytes(b"junk")
    with pytest.raises(SeakenError, match=r"last\.ckpt: a damaged checkpoint"):
        train_network(checkpoints=tmp_path, epochs=1)


def test_a_diverged_run_is_refused():
    with pytest.raises(SeakenError, match="diverged"):
        train_network(data=lambda _: [(X, X * torch.nan)])


def test_no_batches_are_refused():
    with pytest.raises(SeakenError, match="nothing to train on"):
        train_network(data=lambda _: [])


def test_a_schedule_may_keep_the_last_epoch_though_validation_prefers_the_first():
    opposite = (X, -3 * X)
    network, history = train_network(
        [opposite], Schedule(epochs=3, learning_rate=0.01, keep_last=True)
    )
    losses = [row["validation_loss"] for row in history.curves]
    assert (history.best_epoch, min(losses)) == (3, losses[0])
    assert compute_squared_error(network, opposite).item() == pytest.approx(losses[-1])
