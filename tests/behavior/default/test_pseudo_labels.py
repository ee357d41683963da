import polars as pl

from seaken.behavior.default.pseudo_labels import compute_pseudo_labels
from seaken.behavior.model import CLASSES
from tests.behavior.sketches import make_voyage

AT_SEA = {"lat": 47.0, "lon": -8.0}
INLAND = {"lat": 49.09, "lon": 1.3}


def compute_label_names(tracks):
    return compute_pseudo_labels(tracks).replace_strict(dict(enumerate(CLASSES)), default=None)


def test_long_episodes_passages_and_drifting_are_labelled_correctly():
    legs = [("anchored", 400), ("underway", 30), ("moored", 300), ("underway", 30)]
    tracks = make_voyage(*legs, ("drifting", 400), **AT_SEA)
    for variant in (tracks, tracks.with_columns(heading=None)):
        correct = compute_label_names(variant) == tracks["truth"]
        assert correct.all()
        assert correct.count() > 0.85 * len(tracks)


def test_short_stop_is_moored_at_shore_and_unlabelled_at_sea():
    legs = ("underway", 20), ("moored", 40), ("underway", 20)
    assert compute_label_names(make_voyage(*legs, **INLAND))[40] == "moored"
    assert compute_label_names(make_voyage(*legs, **AT_SEA))[40] is None


def test_ambiguous_episode_at_known_quay_is_moored():
    ambiguous = make_voyage(("moored", 60), mmsi=3, **INLAND)
    others = [make_voyage(("moored", 300), mmsi=n, **INLAND) for n in (1, 2)]
    assert compute_label_names(ambiguous).count() == 0
    assert compute_label_names(pl.concat([*others, ambiguous]))[-30] == "moored"
