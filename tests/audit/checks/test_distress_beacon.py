import polars as pl

from seaken.ais.nmea.encode import encode_log
from seaken.ais.schema import OTHERS, REPORTS, conform_to_schema
from seaken.audit.checks.distress_beacon import find_distress_beacons
from tests.audit.scenes import make_track

SART = make_track(970010001, knots=1, minutes=(0, 120), status=14)
TESTED = make_track(972010001, 5, knots=0, minutes=(0, 1), interval_min=0.25, status=15)
NET_BUOY = make_track(994010630, 10, knots=1, heading=None, status=None)


def test_active_beacon_is_the_only_finding_of_an_input_without_ships(cli, tmp_path):
    reports = pl.concat([SART, TESTED, NET_BUOY]).with_columns(message_type=1)
    (tmp_path / "log.nmea").write_bytes(encode_log(conform_to_schema(reports, REPORTS)))
    run = cli("audit", tmp_path / "log.nmea", "--report", tmp_path / "page.html")
    (finding,) = pl.read_csv(run.out.encode()).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("distress_beacon", 970010001)
    assert finding["reason"].startswith("AIS-SART reported that it is active; received for 2.0 h")
    assert finding["lon"] == round(SART["lon"][-1], 5)
    assert "every check of ships" in run.err


def test_beacon_without_a_status_ranks_below_an_active_one():
    unknown = make_track(974010001, 5, minutes=(30, 31), status=None)
    others = conform_to_schema(pl.concat([SART, unknown]), OTHERS)
    found = find_distress_beacons(others.with_columns(kind=pl.lit("distress_beacon"))).sort("mmsi")
    assert found["score"].to_list() == [0.999, 0.5]
    assert found["reason"][1].startswith("EPIRB transmitted, and the input does not say")
