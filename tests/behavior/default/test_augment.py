import numpy as np
import pytest

from seaken.behavior.default.augment import (
    CLASS_FRACTIONS,
    SegmentSampler,
    augment_segments,
    compute_loss_weights,
)
from seaken.behavior.default.simulated import UNLABELLED, simulate_voyages
from seaken.behavior.model import ANCHORED, MOORED


@pytest.fixture(scope="module")
def sampler():
    motion, labels = simulate_voyages(np.random.default_rng(0), 40)
    return SegmentSampler(motion, labels, motion.track)


def test_segment_is_within_one_track(sampler):
    segments, _ = sampler.sample_segments(np.random.default_rng(1), 500)
    assert set(np.diff(segments.seconds)[np.diff(segments.track) == 0]) == {60}


def test_sampling_weights_match_class_fractions(sampler):
    fractions = np.bincount(sampler.labels.clip(0), np.diff(sampler.cumulative_weights, prepend=0))
    assert fractions == pytest.approx(list(CLASS_FRACTIONS.values()))


def test_loss_weights_are_sublinear_in_length_and_zero_if_unlabelled(sampler):
    segments, labels = sampler.sample_segments(np.random.default_rng(2), 200)
    weights = compute_loss_weights(segments, labels)
    sizes, totals = np.bincount(segments.track), np.bincount(segments.track, weights)
    assert weights[labels == UNLABELLED].sum() == 0
    assert 1 < totals[sizes > 500].mean() / totals[sizes < 30].mean() < 5


def test_interval_and_missing_heading_are_independent_of_class(sampler):
    rng = np.random.default_rng(3)
    segments, labels = augment_segments(rng, *sampler.sample_segments(rng, 3000))
    weights = compute_loss_weights(segments, labels)
    for indicator in (np.isnan(segments.heading), np.diff(segments.seconds, prepend=0) > 150):
        fractions = [
            np.average(indicator, weights=weights * (labels == k)) for k in (ANCHORED, MOORED)
        ]
        assert 0.2 < fractions[0] < 0.8
        assert fractions[0] == pytest.approx(fractions[1], abs=0.07)
