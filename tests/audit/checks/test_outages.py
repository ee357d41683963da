import polars as pl
import pytest

from tests.audit.scenes import STATION, get_timestamp, make_track, make_traffic, select_minutes

STILL_RECEIVED = {
    "nothing": pl.lit(False),
    "the nearest ship": pl.col("mmsi") == 100,
    "one report in ten": pl.col("time").dt.minute() % 10 == pl.col("mmsi") % 10,
}


@pytest.mark.parametrize("still_received", STILL_RECEIVED)
def test_outage_is_one_finding_without_an_mmsi(audit, still_received):
    received = make_traffic().filter(~select_minutes(62, 153) | STILL_RECEIVED[still_received])
    (finding,) = audit(received, station=STATION).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("station_outage", None)
    assert get_timestamp(55) < finding["start"] < get_timestamp(71)
    assert get_timestamp(144) < finding["end"] < get_timestamp(161)


def test_long_hole_in_light_traffic_is_an_outage_but_a_quiet_night_is_not(audit):
    hours = [hour for hour in range(24 * 9) if hour % 24 < 16 and not 72 <= hour < 120]
    passing = [make_track(hour + 1, -5, minutes=(60 * hour, 60 * hour + 30)) for hour in hours]
    (outage,) = audit(*passing, station=STATION).filter(kind="station_outage").to_dicts()
    assert (outage["end"] - outage["start"]).days == 2
    assert "received nothing" in outage["reason"]


def test_gradual_traffic_decrease_is_not_an_outage(audit):
    minute = (pl.col("time") - get_timestamp(0)).dt.total_minutes()
    away = (minute - 400).abs() < 60 + 20 * (pl.col("mmsi") - 100)
    assert (
        "station_outage" not in audit(make_traffic((0, 800)).filter(~away), station=STATION)["kind"]
    )
