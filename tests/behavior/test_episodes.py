from datetime import timedelta

import polars as pl
import pytest

from seaken.behavior.episodes import find_episodes
from tests.behavior.sketches import START, make_port_call, make_voyage

ROW = pl.int_range(pl.len())


def add_predictions(tracks, incorrect=None, rows=(0, -1)):
    """Set `behavior` to `truth`, except for `incorrect` in the inclusive range `rows`."""
    behavior = pl.when(ROW.is_between(*rows)).then(pl.lit(incorrect, pl.String)).otherwise("truth")
    return tracks.with_columns(behavior=behavior, confidence=0.9)


def get_episode_behaviors(classified):
    return find_episodes(classified)["behavior"].to_list()


def test_port_call_has_five_episodes():
    episodes = find_episodes(add_predictions(make_port_call()))
    assert episodes["reports"].to_list() == [60, 240, 40, 240, 30]
    assert episodes["behavior"].to_list()[1:4] == ["anchored", "underway", "moored"]
    first = episodes.row(0, named=True)
    assert (first["start"], first["end"]) == (START, START + timedelta(minutes=60))
    assert first["duration_h"] == pytest.approx(1)
    assert first["distance_km"] == pytest.approx(9 * 1.852, rel=0.01)
    assert episodes["distance_km"][1] == 0


@pytest.mark.parametrize("incorrect", ["underway", "moored", "unknown"])
@pytest.mark.parametrize("rows", [(200, 200), (200, 260), (0, 10), (590, 599)])
def test_misclassified_reports_do_not_split_episode(incorrect, rows):
    episodes = find_episodes(add_predictions(make_voyage(("anchored", 600)), incorrect, rows))
    assert episodes["behavior"].to_list() == ["anchored"]
    assert episodes["confidence"].item() == pytest.approx(
        0.9 * (599 - rows[1] + rows[0]) / 600, abs=0.001
    )


@pytest.mark.parametrize("incorrect", ["underway", "moored"])
def test_position_outlier_neither_splits_nor_moves_episode(incorrect):
    tracks = make_voyage(("moored", 120)).with_columns(pl.col("lat") + 0.05 * (ROW == 50))
    episodes = find_episodes(add_predictions(tracks, incorrect, (50, 50)))
    assert episodes["behavior"].to_list() == ["moored"]
    assert episodes["lat"].item() == pytest.approx(48, abs=1e-5)


def test_round_trip_is_kept():
    offset_deg = pl.when(ROW.is_between(60, 69)).then(0.01).otherwise(0)
    tracks = make_voyage(("moored", 130)).with_columns(pl.col("lat") + offset_deg)
    assert get_episode_behaviors(add_predictions(tracks, "underway", (60, 69))) == [
        "moored",
        "underway",
        "moored",
    ]


def test_only_short_stop_is_merged_into_passage():
    def make_track_with_stop(minutes):
        return add_predictions(make_voyage(("underway", 30), ("moored", minutes), ("underway", 30)))

    assert get_episode_behaviors(make_track_with_stop(3)) == ["underway"]
    assert get_episode_behaviors(make_track_with_stop(10)) == ["underway", "moored", "underway"]


def test_long_run_of_other_stationary_class_starts_episode():
    assert get_episode_behaviors(
        add_predictions(make_voyage(("anchored", 300), ("moored", 300)))
    ) == ["anchored", "moored"]


def test_relocation_starts_episode():
    tracks = make_voyage(("moored", 600), interval_s=3000).with_columns(
        pl.col("lat") + 0.05 * (ROW >= 6)
    )
    assert find_episodes(add_predictions(tracks))["reports"].to_list() == [6, 6]


def test_track_of_unknown_reports_is_unknown_episode():
    assert get_episode_behaviors(
        add_predictions(make_voyage(("moored", 2)), "unknown", (0, 1))
    ) == ["unknown"]


def test_episode_position_is_correct_on_antimeridian():
    episodes = find_episodes(add_predictions(make_voyage(("moored", 60), lon=180)))
    assert abs(episodes["lon"].item()) == pytest.approx(180, abs=1e-4)


def test_empty_input_gives_no_episodes():
    classified = add_predictions(make_port_call())
    assert find_episodes(classified.clear()).equals(find_episodes(classified).clear())


def test_episodes_tile_an_unbroken_track():
    tracks = make_port_call(interval_s=600)
    episodes = find_episodes(add_predictions(tracks))
    assert episodes["start"][1:].equals(episodes["end"][:-1], check_names=False)
    assert episodes["duration_h"].sum() == pytest.approx(10)
    assert episodes["start_observed"].to_list() == [False, True, True, True, True]
    assert episodes["end_observed"].to_list() == [True, True, True, True, False]


def test_passage_of_one_report_has_duration_and_distance():
    legs = ("moored", 60), ("underway", 20), ("moored", 60)
    tracks = make_voyage(*legs, interval_s=600).filter(ROW != 6)
    passage = find_episodes(add_predictions(tracks)).row(1, named=True)
    assert (passage["reports"], passage["duration_h"]) == (1, 0.5)
    assert passage["distance_km"] == pytest.approx(3 * 1.852, rel=0.01)


def insert_gap(tracks, first_row, last_row):
    return tracks.with_columns(pl.col("track") + (last_row < ROW)).filter(
        ~ROW.is_between(first_row, last_row)
    )


@pytest.mark.parametrize("behavior", ["moored", "anchored"])
def test_gap_at_one_position_does_not_split_stationary_episode(behavior):
    tracks = insert_gap(add_predictions(make_voyage((behavior, 601))), 61, 419)
    episodes = find_episodes(tracks)
    assert episodes.select("behavior", "duration_h", "gap_h").rows() == [(behavior, 10, 6)]


def test_gap_splits_episodes_if_position_or_hull_differs():
    tracks = insert_gap(add_predictions(make_voyage(("moored", 601))), 61, 419)
    for change in (pl.col("lat") + 0.01 * (ROW > 60), (ROW > 60).alias("hull")):
        episodes = find_episodes(tracks.with_columns(change))
        assert episodes.select("start_observed", "end_observed", "gap_h").rows() == 2 * [
            (False, False, 0)
        ]


def test_transponder_switched_off_at_berth_is_one_moored_episode():
    tracks = make_voyage(("underway", 30), ("moored", 304), ("underway", 30))
    episodes = find_episodes(insert_gap(add_predictions(tracks, "unknown", (30, 333)), 32, 330))
    assert episodes["behavior"].to_list() == ["underway", "moored", "underway"]
    assert episodes["gap_h"].to_list() == [0, 5, 0]


def test_mean_sog_excludes_speed_that_positions_contradict():
    tracks = make_voyage(("moored", 20)).with_columns(sog=102.2 * (ROW == 10))
    assert find_episodes(add_predictions(tracks))["mean_sog"].to_list() == [0]
