from datetime import timedelta

import polars as pl
import pytest
import shapely

from seaken.events.gazetteer import find_nearest_ports
from seaken.events.port_calls import PORT_CALLS, find_port_calls
from seaken.events.stay_times import find_timed_episodes
from seaken.events.voyages import find_voyages
from seaken.events.zones import read_zones
from tests.events.scenes import (
    ANCHORAGE,
    BERTH,
    FREEPORT,
    NEXT_BERTH,
    OPEN_SEA,
    classify_scene,
    get_time,
    make_box,
    make_call,
    make_track,
    make_vessels,
    offset_position,
    remove_hours,
)

MMSI = 636_000_001
VESSELS = make_vessels((MMSI, 80, 180.0))


def find_calls(track, history=None, zones=()):
    return find_port_calls(find_timed_episodes(classify_scene(track)), VESSELS, history, zones)


def test_call_runs_from_the_anchorage_to_the_departure():
    history = pl.DataFrame(
        [(MMSI, get_time(0), 11.0, "GALVESTON"), (MMSI, get_time(14), 7.5, "ROTTERDAM")],
        ["mmsi", "time", "draught_m", "destination"],
        orient="row",
    )
    (call,) = find_calls(make_call(MMSI), history).iter_rows(named=True)
    expected = {
        "flag": "Liberia",
        "ship_type_name": "tanker",
        "port": "Galveston",
        "unlocode": "USGLS",
        "wait_h": pytest.approx(4, abs=0.1),
        "berth_h": pytest.approx(6, abs=0.1),
        "arrival_observed": True,
        "departure_observed": True,
        "draught_in_m": 11,
        "draught_out_m": 7.5,
        "next_destination": "ROTTERDAM",
    }
    assert {name: call[name] for name in expected} == expected
    assert abs(call["arrival"] - get_time(1)) + abs(call["departure"] - get_time(13)) < timedelta(
        minutes=5
    )


def test_shift_and_reporting_gap_do_not_split_a_call():
    track = make_track(MMSI, BERTH, (8, "moored"), (0.5, NEXT_BERTH), (3, "moored"))
    calls = find_calls(remove_hours(track, 2, 6))
    assert calls.select("shift_count", "gap_h", "wait_h", "arrival_observed").rows() == [
        (1, 4, None, False)
    ]


def test_ship_that_is_still_waiting_has_a_censored_call():
    calls = find_calls(make_call(MMSI).filter(pl.col("time") < get_time(4)))
    assert calls.select("port", "berth_h", "departure_observed").rows() == [("Galveston", 0, False)]


def test_anchoring_far_from_a_port_is_no_call():
    calls = find_calls(make_track(MMSI, OPEN_SEA, (5, "anchored")))
    assert calls.is_empty()
    assert calls.schema == PORT_CALLS


def test_trip_to_sea_and_back_makes_two_calls():
    legs = (2, "moored"), (2, ANCHORAGE), (2, BERTH), (2, "moored")
    assert len(find_calls(make_track(MMSI, BERTH, *legs))) == 2


def test_zones_name_the_port_and_terminal():
    boxes = make_box("Pier 10", BERTH), make_box("My port", BERTH, 0.3, unlocode="XXABC")
    calls = find_calls(make_call(MMSI), zones=read_zones({"features": list(boxes)}))
    assert calls.select("port", "unlocode", "terminal").rows() == [("My port", "XXABC", "Pier 10")]


def test_voyage_joins_calls_and_the_anchorage_belongs_to_the_next_port():
    roads = offset_position(FREEPORT, 10_000, -8000)
    legs = (2, "moored"), (1, ANCHORAGE), (4, roads), (3, "anchored"), (1, FREEPORT), (2, "moored")
    track = make_track(MMSI, BERTH, *legs)
    calls = find_calls(track)
    assert calls["wait_h"].round().to_list() == [None, 3]
    (voyage,) = find_voyages(calls, classify_scene(track)).iter_rows(named=True)
    assert (voyage["from_port"], voyage["to_port"]) == ("Galveston", "Freeport")
    assert voyage["distance_km"] == pytest.approx(19.6 + 74.2, abs=1.5)
    assert len(shapely.from_wkb(voyage["geometry"]).coords) == 3


def test_misplaced_entries_of_the_port_list_are_ignored():
    mississippi_mouth = pl.Series([29.23]).to_numpy(), pl.Series([-89.29]).to_numpy()
    assert find_nearest_ports(*mississippi_mouth)["port"].item() != "Pittsburgh"


@pytest.mark.parametrize(("target", "expected"), [(BERTH, False), (OPEN_SEA, True)])
def test_call_goes_on_if_the_data_ends_on_the_way_in(target, expected):
    track = make_track(MMSI, ANCHORAGE, (3, "anchored"), (12, target))
    assert find_calls(track)["departure_observed"].to_list() == [expected]


def test_port_that_the_list_lacks_is_named_after_its_town():
    calls = find_calls(make_track(MMSI, (48.098, -4.325), (3, "moored")))
    assert calls.select("port", "unlocode").rows() == [("Douarnenez", None)]
