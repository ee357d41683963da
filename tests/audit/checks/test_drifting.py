import pytest

from seaken.pipelines.audit.batch import audit_ais
from seaken.pipelines.io.ais_reader import read_ais
from tests.audit.scenes import make_anchored_track, make_track


@pytest.mark.parametrize("heading", [170, None])
def test_slow_motion_across_the_heading_is_drifting(audit, heading):
    (finding,) = audit(
        make_track(1, knots=0.8, heading=heading, status=2), ship_types={1: 70}
    ).to_dicts()
    assert finding["kind"] == "drifting"
    assert finding["reason"].startswith("drifted 5.8 km in 3.9 h at 0.8 kn")


def test_anchored_steered_and_fishing_vessels_are_not_drifting(audit):
    fishing = make_track(3, 0, 40, knots=1, heading=170, status=7)
    assert audit(make_anchored_track(1), make_track(2, 0, 20, knots=1.5), fishing).is_empty()


def test_real_drifting_vessel_is_found_without_its_status(shared):
    reports = read_ais(shared / "nmea/denmark-drifting-ship.ais.gz").reports
    assert audit_ais(reports.drop("status"))["kind"].to_list() == ["drifting"]
