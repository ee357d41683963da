from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xarray as xr

from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_destination
from seaken.learning.model_file import write_model_file
from seaken.pipelines.reception.calibration import calibrate_reception
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.reception.maps import open_maps, predict_reception, write_maps
from seaken.reception.calibration.diagnostics import find_change, summarize_days
from seaken.reception.calibration.fit import fit_station_calibration
from seaken.reception.labeling.plausibility import CELL, add_polar_position
from seaken.reception.labeling.transmissions import count_transmissions, select_station_reports
from seaken.reception.models.registry import open_model
from seaken.report.reception_calibration import write_calibration_page
from tests.reception import station_logs
from tests.reception.station_logs import START, STATION, get_log, make_track, simulate_transmissions

HOUR, TABLE_HOUR = ((pl.col(name) - START).dt.total_hours() for name in ("time", "hour"))
DUCT_HOURS, OUTAGE_HOURS, SPOOFER = range(30, 36), (50, 51), 9000


@pytest.fixture(scope="module")
def transmissions():
    return simulate_transmissions(3, duct_hours=DUCT_HOURS).filter(~HOUR.is_in(OUTAGE_HOURS))


@pytest.fixture(scope="module")
def log(transmissions):
    spoofed = make_track(SPOOFER, 8 * 3600, 41.6, -40.5, 90, 5 * 3600)
    resident = make_track(8000, 0, 40.01, -40, 0, 3 * 86400, interval_s=180, sog=0.0)
    resident = resident.with_columns(status=pl.lit(5, pl.Int8)).filter(~HOUR.is_in(OUTAGE_HOURS))
    return pl.concat([get_log(transmissions), spoofed, resident])


@pytest.fixture(scope="module")
def calibration(log):
    return calibrate_reception(log, STATION)


def test_the_loss_and_the_shadow_are_recovered(calibration):
    expected_dbm = STATION.sensitivity_dbm + station_logs.LOSS_DB
    assert calibration.effective_sensitivity_dbm == pytest.approx(expected_dbm, abs=3.5)
    shadowed = set(calibration.by_bearing.filter("shadowed")["bearing_deg"])
    assert {80, 90, 100} <= shadowed <= set(range(60, 130, 10))
    assert "dB worse than expected" in calibration.format_findings()[0]


def test_each_ships_transmitter_is_recovered(calibration, transmissions):
    truth = transmissions.group_by("mmsi").agg(true_db=pl.first("offset_db"))
    ships = calibration.by_ship.filter(pl.col("hours") >= 3).join(truth, on="mmsi")
    assert ships.select(pl.corr("offset_db", "true_db")).item() > 0.75
    assert calibration.model.ship_spread_db == pytest.approx(station_logs.SHIP_SPREAD_DB, abs=1.3)


def test_message_rates_are_not_biased_by_ships_never_received(calibration, transmissions):
    far = transmissions.filter(pl.col("range_km").is_between(70, 110))[::20]
    predicted = calibration.model.predict_message_rate(far["lat"], far["lon"]).mean()
    assert predicted == pytest.approx(far["received"].mean(), abs=0.04)


def test_the_outage_and_the_duct_are_reported(calibration):
    outage = START + timedelta(hours=50), START + timedelta(hours=52), 2.0
    assert calibration.outages.rows() == [outage]
    enhanced = set(calibration.by_hour.filter("enhanced").select(TABLE_HOUR).to_series())
    assert set(DUCT_HOURS) <= enhanced <= set(range(29, 37))


def test_a_spoofer_is_less_likely_than_any_real_ship(calibration, log):
    windows = count_transmissions(select_station_reports(log, STATION), STATION)
    scored = calibration.model.score_windows(windows)
    ships = scored.group_by("mmsi").agg(pl.min("hour_tail_probability")).sort(pl.nth(1))
    assert ships["mmsi"][0] % 10_000 == SPOOFER
    assert scored.height == windows.filter(pl.col("received") > 0).height
    assert calibration.model.score_windows(windows.clear()).columns == scored.columns


def test_a_fault_is_dated(calibration):
    log = get_log(simulate_transmissions(5, seed=1, fault_day=3))
    windows = count_transmissions(select_station_reports(log, STATION), STATION)
    by_day = summarize_days(calibration.model, windows).head(5)
    assert find_change(by_day) == (date(2024, 5, 4), pytest.approx(-10, abs=3), True)
    assert find_change(by_day.head(3)) is None
    assert not find_change(
        by_day.with_columns(signal_db=pl.Series([1, -2, 0, 2, -1]))
    ).is_significant


def test_the_next_report_is_predicted_from_earlier_reports_only(calibration):
    log = get_log(simulate_transmissions(1, seed=2, ships_per_day=12))
    reports, model = select_station_reports(log, STATION), calibration.model
    later = reports.select("mmsi", pl.col("time") - timedelta(minutes=1), label=1.0)
    labels = reports.join(later, ["mmsi", "time"], "left", maintain_order="left")["label"]
    labels = labels.fill_null(0).to_numpy()
    position, history = (model.predict_next_report(reports, flag) for flag in (False, True))
    assert ((history - labels) ** 2).mean() < ((position - labels) ** 2).mean() < labels.var()
    is_early = reports.select(HOUR < 12).to_series()
    early = model.predict_next_report(reports.filter(is_early))
    np.testing.assert_allclose(early, history[is_early], atol=1e-4)


def test_the_model_file_gives_the_same_maps(calibration, tmp_path):
    write_model_file(calibration.model.to_file(), tmp_path / "model")
    expected = predict_reception(STATION, calibration.model)
    assert (expected["message_rate"] <= expected).all()
    for name in ("map.nc", "map.parquet", "map.geojson"):
        write_maps(open_maps(STATION, tmp_path / "model"), tmp_path / name)
    table = pl.read_parquet(tmp_path / "map.parquet")
    assert table.columns == ["hour", "lat", "lon", "probability", "message_rate"]
    np.testing.assert_array_equal(table["probability"], expected.values.ravel())
    with xr.open_dataset(tmp_path / "map.nc") as saved:
        np.testing.assert_array_equal(saved["message_rate"], expected["message_rate"])
    restored = open_model(tmp_path / "model").next_report
    np.testing.assert_array_equal(restored.log_odds, calibration.model.next_report.log_odds)
    with pytest.raises(SeakenError, match="fitted for a station at"):
        predict_reception(STATION.model_copy(update={"lat": 41}), tmp_path / "model")


def test_recent_reports_give_the_coming_hour(calibration, log):
    usual, ducted = (
        predict_reception(
            STATION, calibration.model, recent=log.filter(HOUR.is_between(h - 5, h - 1))
        )
        for h in (24, 34)
    )
    assert ducted["hour"].values == np.array(["2024-05-02T10"], "M8[ns]")
    lat, lon = compute_destination(STATION.lat, STATION.lon, 270.0, 130.0)
    at_130_km = [maps.sel(lat=lat, lon=lon, method="nearest").item() for maps in (usual, ducted)]
    assert at_130_km[0] < 0.3 < 0.6 < at_130_km[1]
    with pytest.raises(SeakenError, match="p2001 cannot use --recent"):
        open_maps(STATION, recent=log)


def test_with_weather_each_hour_uses_only_earlier_reports(calibration, log, tmp_path):
    lat, lon = np.arange(43, 36.9, -0.25), np.arange(-44, -35.9, 0.25)
    no_duct = ("valid_time", "latitude", "longitude"), np.full((1, len(lat), len(lon)), -1.0)
    coordinates = {
        "valid_time": np.array(["2024-05-02T10"], "M8[ns]"),
        "latitude": lat,
        "longitude": lon,
    }
    fields = dict.fromkeys(("tplb", "tplt", "dndza", "dctb", "dndzn"), no_duct)
    xr.Dataset(fields, coordinates).to_netcdf(weather := tmp_path / "era5.nc")
    alone, earlier, overlapping = (
        predict_reception(STATION, calibration.model, weather, recent=recent)
        for recent in (None, *(log.filter(HOUR.is_between(28, end)) for end in (33, 38)))
    )
    np.testing.assert_allclose(earlier, overlapping)
    assert earlier.sum() > 1.5 * alone.sum()


def test_labels_without_a_reference_are_corrected_for_unseen_ships(transmissions):
    labels = add_polar_position(label_reception(get_log(transmissions), STATION), STATION)
    truth = transmissions.group_by(
        hour=pl.col("time").dt.truncate("1h"), lat=CELL["row"] / 4, lon=CELL["column"] / 4
    ).agg(truly_heard=pl.any("received"))
    assert labels.join(truth, ["hour", "lat", "lon"]).filter("truly_heard", heard=0).is_empty()
    assert labels.filter(TABLE_HOUR.is_in(OUTAGE_HOURS)).is_empty()
    is_far = pl.col("range_km").is_between(90, 140)
    expected = add_polar_position(truth, STATION).filter(is_far)["truly_heard"].mean()
    corrected = labels.filter(is_far)["heard"].mean()
    uncorrected = labels.filter(is_far, pl.col("evidence") != "imputed")["heard"].mean()
    assert abs(corrected - expected) < 0.6 * abs(uncorrected - expected)


def test_the_page_states_the_findings(calibration, tmp_path):
    write_calibration_page(tmp_path / "page.html", calibration)
    page = (tmp_path / "page.html").read_text()
    assert "The station was down once, for 2.0 h" in page
    assert "Shadowed bearings" in page


def test_a_station_far_worse_than_its_settings_is_recognized():
    log = get_log(simulate_transmissions(1, seed=3, ships_per_day=40))
    optimistic = STATION.model_copy(update={"sensitivity_dbm": -165.0})
    windows = count_transmissions(select_station_reports(log, optimistic), optimistic)
    lat, lon = compute_destination(STATION.lat, STATION.lon, 270.0, np.array([30.0, 90.0]))
    near, far = fit_station_calibration(windows, optimistic).predict_message_rate(lat, lon)
    assert far < 0.25 < 0.85 < near


def test_a_short_log_is_rejected_without_output(cli, tmp_path):
    make_track(1, 0, 40.1, -40, 0, 3600).write_parquet(tmp_path / "log.parquet")
    (tmp_path / "s.toml").write_text('id = "a"\nlat = 40\nlon = -40\nantenna_height_m = 40')
    arguments = tmp_path / "log.parquet", "--station", tmp_path / "s.toml", "-o", tmp_path / "m"
    run = cli("reception", "calibrate", *arguments)
    assert run.code == 1
    assert "too few reports to calibrate: 1 Class A ships" in run.err
    assert not (tmp_path / "m").exists()


def test_a_deduplicated_feed_is_rejected():
    names = pl.Series("station", ["ocean", "other"] * 180)
    with pytest.raises(SeakenError, match="de-duplicated"):
        calibrate_reception(make_track(1, 0, 40.1, -40, 0, 3600).with_columns(names), STATION)
