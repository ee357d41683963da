import shutil
from datetime import timedelta

import polars as pl
import pytest

from seaken.ais.schema import REPORTS, conform_to_schema
from seaken.environment.terrain import Terrain
from seaken.pipelines.audit.setup import AuditSetup
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.live.coverage import CoverageTracker
from seaken.pipelines.live.station_calibration import StationCalibration
from seaken.pipelines.simulate import simulate_world
from seaken.simulate.feeds import START
from tests.audit.scenes import STATION, get_timestamp, make_track, make_traffic


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return simulate_world(tmp_path_factory.mktemp("world"), 1, 4, bbox="6,42.5,9,44.5", ships=40)


def test_new_weather_files_are_read_and_missing_weather_is_a_finding(world, tmp_path):
    tracker = CoverageTracker(AuditSetup.open(world.station, weather=tmp_path), timedelta(0), None)

    def refresh_coverage(hour):
        now = START + timedelta(hours=hour)
        return tracker.refresh_coverage(REPORTS.to_frame(), now, now)

    assert [finding["kind"] for finding in refresh_coverage(22.1)] == ["weather_expired"]
    shutil.copytree(world.weather, tmp_path / "new")
    assert refresh_coverage(22.2) == []
    (expired,) = refresh_coverage(25)
    assert expired["start"] == START + timedelta(days=1)


def test_the_calibration_is_refitted_as_the_log_grows(world):
    tracker = CoverageTracker(AuditSetup.open(world.station), timedelta(hours=7), None)
    reports = tracker.assign_stations(read_ais(world.log).reports)
    (calibration,) = tracker.calibrations.values()
    fitted_hours = []
    for hour in (0.5, 8, 9, 17):
        now = START + timedelta(hours=hour)
        tracker.refresh_coverage(reports.filter(pl.col("time") <= now), now, now)
        span = calibration.fitted_span
        fitted_hours.append(span and span[1].hour)
    assert fitted_hours == [None, 8, 8, 17]
    assert tracker.coverages[0].calibration is calibration.model


@pytest.mark.parametrize(("distant_count", "expected"), [(0, []), (12, ["enhanced_propagation"])])
def test_many_distant_ships_are_enhanced_propagation(distant_count, expected):
    distant = [make_track(i + 1, 10 * i, 250, minutes=(120, 240)) for i in range(distant_count)]
    reports = pl.concat([make_traffic(), *distant]).with_columns(
        station=pl.lit(STATION.id), repeated=False, own_ship=False, message_type=1
    )
    calibration, now = StationCalibration(STATION, Terrain()), get_timestamp(240)
    calibration.add_reports(conform_to_schema(reports, REPORTS), now)
    calibration.fitted_span = now - timedelta(days=1), now
    assert [f["kind"] for f in calibration.find_enhanced_propagation(now)] == expected
