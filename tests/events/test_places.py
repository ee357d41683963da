import polars as pl
import pytest
import shapely

from seaken.events.particulars import add_particulars
from seaken.events.places import add_places, find_places
from seaken.events.stay_times import find_timed_episodes
from seaken.events.survival import estimate_medians
from seaken.events.zones import read_zones
from tests.events.scenes import (
    ANCHORAGE,
    BERTH,
    FREEPORT,
    classify_scene,
    get_time,
    make_box,
    make_call,
    make_vessels,
)

VESSELS = make_vessels(*((mmsi, 70, 150.0) for mmsi in (1, 2, 3)))
EPISODES = find_timed_episodes(
    classify_scene(*(make_call(mmsi, wait_h=2 * mmsi, start_h=0.5) for mmsi in (1, 2, 3)))
)


def test_berth_and_anchorage_are_found_with_their_statistics():
    places, queues = find_places(EPISODES, VESSELS)
    assert places.select("place", "kind", "port", "call_count", "max_queue").rows() == [
        ("Galveston anchorage 1", "anchorage", "Galveston", 3, 3),
        ("Galveston berth 1", "berth", "Galveston", 3, 3),
    ]
    assert places["median_stay_h"].to_list() == pytest.approx([4, 6], abs=0.1)
    assert places["median_wait_h"][1] == pytest.approx(4, abs=0.1)
    for geometry, (lat, lon) in zip(places["geometry"], (ANCHORAGE, BERTH), strict=True):
        assert shapely.contains_xy(shapely.from_wkb(geometry), lon, lat)
    hour = queues.filter(place="Galveston berth 1", hour=get_time(6))
    assert hour.select("vessel_count", "queue").rows() == [(1, 1)]


def test_zones_replace_the_found_places_even_if_unvisited():
    zones = read_zones({"features": [make_box("Pier", BERTH), make_box("Other", FREEPORT)]})
    places = find_places(EPISODES, VESSELS, zones).places
    assert places.select("place", "kind", "call_count").rows() == [
        ("Pier", "berth", 3),
        ("Other", None, 0),
    ]


def test_stays_get_their_place_and_passages_none():
    episodes = add_places(add_particulars(EPISODES, VESSELS)).filter(mmsi=1)
    expected = [None, "Galveston anchorage 1", None, "Galveston berth 1", None]
    assert episodes["place"].to_list() == expected


@pytest.mark.parametrize(
    ("is_censored", "expected"),
    [
        ([False] * 4, (2.5, False)),
        ([True, True, False, False], (3.5, False)),
        ([False, True, True, True], (4, True)),
    ],
)
def test_median_treats_cut_durations_as_censored(is_censored, expected):
    durations = pl.DataFrame({"key": 0, "duration_h": [1.0, 2, 3, 4], "is_censored": is_censored})
    assert estimate_medians(durations, "key").drop("key").rows() == [expected]
