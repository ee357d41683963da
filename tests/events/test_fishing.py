import polars as pl

from seaken.events.fishing import find_fishing_events
from tests.events.scenes import classify_scene, get_time, make_track


def test_short_interruptions_are_merged_and_short_runs_dropped():
    periods = (1, 2), (2.2, 3), (5, 6), (8, 8.1)
    is_fishing = pl.any_horizontal(pl.col("time").is_between(*map(get_time, p)) for p in periods)
    classified = classify_scene(make_track(1, (0, 0), (10, (0, 0.5)))).with_columns(
        activity=pl.when(is_fishing).then(pl.lit("fishing")).otherwise(pl.lit("transit")),
        fishing_probability=is_fishing * 0.8,
    )
    events = find_fishing_events(classified)
    assert events.select("start", "duration_h", "confidence").rows() == [
        (get_time(1), 2, 0.8),
        (get_time(5), 1, 0.8),
    ]
