import numpy as np
import pytest

from seaken.errors import SeakenError
from seaken.learning.splits import split_at_random, split_by_days, split_by_group


def test_a_random_split_is_three_to_one_to_one_in_each_class():
    labels = np.repeat([0, 1], [100, 10])
    partitions = split_at_random(labels)
    assert np.bincount(partitions[:100]).tolist() == [60, 20, 20]
    assert np.bincount(partitions[100:]).tolist() == [6, 2, 2]
    assert (partitions != split_at_random(labels, seed=1)).any()


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_groups_whole_and_spread_a_rare_class(seed):
    random = np.random.default_rng(seed)
    groups = np.r_[random.integers(0, 100, 2000), np.repeat(range(5), [90, 1, 1, 2, 9])]
    labels = (np.arange(len(groups)) >= 2000).astype(int)
    folds = split_by_group(groups, labels, [1] * 5, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in range(100))
    assert set(folds[labels == 1]) == set(range(5))
    assert np.bincount(folds[labels == 0]) == pytest.approx([400] * 5, rel=0.1)


def make_hours(days):
    return np.datetime64("2024-05-01T00") + np.arange(24 * days)


def test_neighbouring_days_stay_together():
    blocks = split_by_days(make_hours(30)).reshape(10, 72)
    assert (blocks == blocks[:, :1]).all()
    assert np.bincount(blocks[:, 0]).tolist() == [6, 2, 2]


def test_three_days_fill_three_parts_and_two_are_refused():
    assert np.bincount(split_by_days(make_hours(3))).tolist() == [24, 24, 24]
    with pytest.raises(SeakenError, match="at least 3 days, and this has 2"):
        split_by_days(make_hours(2))
