import polars as pl
import pytest

from seaken.events.encounters import ENCOUNTERS, describe_encounters, find_encounters
from seaken.events.proximity import find_proximity_runs, sample_positions
from tests.events.scenes import (
    ANCHORAGE,
    BERTH,
    OPEN_SEA,
    classify_scene,
    make_track,
    make_vessels,
    offset_position,
    remove_hours,
)

INNER_ANCHORAGE = (29.35, -94.74)
TANKERS = make_vessels((1, 80, 250.0), (2, 80, 240.0))


def make_visit(mmsi, position, behavior="anchored", separation_m=60):
    """Return a track that lies `separation_m` east of `position` from hour 1 to hour 7."""
    far, alongside = offset_position(position, 15_000), offset_position(position, separation_m)
    return make_track(mmsi, far, (1, alongside), (6, behavior), (1, far))


def find_all(vessels, *tracks):
    return find_encounters(classify_scene(*tracks), vessels, all_kinds=True)


@pytest.mark.parametrize(
    ("position", "context"),
    [(OPEN_SEA, "at_sea"), (ANCHORAGE, "at_anchorage"), ((-30, 179.9997), "at_sea")],
)
def test_ships_alongside_at_anchor_are_a_transfer(position, context):
    found = find_all(TANKERS, make_track(1, position, (8, "anchored")), make_visit(2, position))
    columns = "kind", "context", "motion", "duration_h", "separation_m", "start_observed"
    assert found.select(columns).rows() == [("transfer", context, "anchored", 6, 60, True)]


@pytest.mark.parametrize(("distance_m", "motion"), [(5000, "drifting"), (60_000, "underway")])
def test_moving_ships_alongside_are_a_transfer(distance_m, motion):
    tracks = (
        make_track(
            mmsi, offset_position(OPEN_SEA, east), (4, offset_position(OPEN_SEA, east, distance_m))
        )
        for mmsi, east in ((1, 0), (2, 50))
    )
    assert find_all(TANKERS, *tracks).select("kind", "motion").rows() == [("transfer", motion)]


@pytest.mark.parametrize(
    ("visitor", "position", "behavior", "separation_m", "kind", "is_listed"),
    [
        ((2, 52, 30.0), INNER_ANCHORAGE, "anchored", 60, "tug", False),
        ((982_090_001, None, None), OPEN_SEA, "anchored", 60, "own_boat", False),
        ((2, 80, 240.0), INNER_ANCHORAGE, "anchored", 450, "neighbors", False),
        ((2, 80, 240.0), OPEN_SEA, "anchored", 450, "nearby", True),
        ((2, 80, 80.0), BERTH, "moored", 30, "transfer", True),
        ((2, 80, 240.0), BERTH, "moored", 100, None, False),
    ],
)
def test_kinds_are_told_apart(visitor, position, behavior, separation_m, kind, is_listed):
    vessels = make_vessels((1, 80, 250.0), visitor)
    host = make_track(1, position, (8, behavior))
    tracks = host, make_visit(visitor[0], position, behavior, separation_m)
    assert find_all(vessels, *tracks)["kind"].to_list() == ([kind] if kind else [])
    assert len(find_encounters(classify_scene(*tracks), vessels)) == is_listed


def test_silence_alongside_is_the_encounters_gap():
    host = make_track(1, OPEN_SEA, (8, "anchored"))
    within, at_end = (remove_hours(make_visit(2, OPEN_SEA), 3, last) for last in (6, 7.5))
    columns = "duration_h", "gap_h", "end_observed"
    assert find_all(TANKERS, host, within).select(columns).rows() == [(6, 3, True)]
    assert find_all(TANKERS, host, at_end).select(columns).rows() == [(1.92, 4.5, False)]


def test_result_is_independent_of_the_slot_ranges():
    classified = classify_scene(make_track(1, OPEN_SEA, (8, "anchored")), make_visit(2, OPEN_SEA))
    samples = sample_positions(classified, TANKERS)
    ranges = samples.with_columns(index=pl.col("slot") // 31).partition_by("index")
    found = describe_encounters(list(map(find_proximity_runs, ranges)), TANKERS)
    assert found.select(ENCOUNTERS.names()).equals(find_encounters(classified, TANKERS))


def test_craft_moored_to_an_anchored_ship_is_at_the_anchorage():
    position = 29.35, -94.775
    tracks = make_track(1, position, (8, "anchored")), make_visit(2, position, "moored", 30)
    found = find_all(make_vessels((1, 80, 250.0), (2, 90, 25.0)), *tracks)
    assert found.select("kind", "context").rows() == [("transfer", "at_anchorage")]
