"""Checks of the simulator's output files, read through the public API, against its ground truth."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import xarray as xr

from seaken.environment.cube import open_cube
from seaken.environment.terrain import Terrain
from seaken.environment.variables import LEVELS_HPA, SINGLE_LEVEL
from seaken.geo.coastline import distance_to_shore_km, is_land
from seaken.geo.geodesy import compute_bearing_deg, compute_distance_km, wrap_degrees
from seaken.geo.station import load_station
from seaken.pipelines.io.ais_reader import read_ais
from seaken.reception.models.parabolic import ParabolicModel
from seaken.tracks.clean import clean_tracks

INSIDE = pl.col("time") > pl.col("start"), pl.col("time") < pl.col("end")


def filter_to_spans(reports, spans):
    return reports.join(spans.drop("lat", "lon"), "mmsi").filter(*INSIDE)


def test_every_line_decodes_into_plausible_motion_on_water(log):
    assert not len(clean_tracks(log.reports).excluded)
    assert set(log.reports["message_type"]) >= {1, 3}
    assert log.vessels["name"].null_count() == 0
    lat, lon = log.reports.select("lat", "lon").to_numpy().T
    ashore = is_land(lat, lon)
    assert ashore.mean() < 0.005
    assert distance_to_shore_km(lat[ashore], lon[ashore]).max(initial=0) < 0.3


def test_motion_and_reporting_interval_match_behavior(world, log):
    episodes = pl.read_parquet(world.truth / "behavior.parquet")
    per_episode = (
        filter_to_spans(log.reports.filter(transceiver="A"), episodes)
        .group_by("behavior", "mmsi", "start")
        .agg(
            pl.col("sog", "status").median(),
            spread_m=111_000 * pl.col("lat").std(),
            interval_s=pl.col("time").sort().diff().dt.total_seconds().median(),
        )
    )
    medians = (
        per_episode.group_by("behavior").median().rows_by_key("behavior", named=True, unique=True)
    )
    assert [medians[b]["status"] for b in ("underway", "anchored", "moored")] == [0, 1, 5]
    assert (
        medians["moored"]["sog"] < medians["anchored"]["sog"] < 0.5 < 8 < medians["underway"]["sog"]
    )
    assert medians["moored"]["spread_m"] < 4 < 15 < medians["anchored"]["spread_m"] < 300
    assert medians["underway"]["interval_s"] == pytest.approx(60, abs=3)
    assert medians["moored"]["interval_s"] == pytest.approx(180, abs=3)


def test_the_true_probabilities_are_calibrated(world):
    cells = pl.read_parquet(world.truth / "cells.parquet")
    uncertain = cells.filter(pl.col("probability").is_between(0.05, 0.95))
    assert len(uncertain) > 100
    assert uncertain["heard"].mean() == pytest.approx(uncertain["probability"].mean(), abs=0.08)
    assert cells.filter(pl.col("probability") < 0.01)["heard"].mean() < 0.01
    assert cells.filter(pl.col("probability") > 0.99)["heard"].mean() > 0.99


def test_the_reference_feed_has_gaps_but_exceeds_station_coverage(world, log):
    def get_ship_hours(reports):
        return set(reports.select("mmsi", pl.col("time").dt.truncate("1h")).iter_rows())

    reference, received = (
        get_ship_hours(read_ais(world.reference).reports),
        get_ship_hours(log.reports),
    )
    assert len(reference - received) > 100
    assert 0.02 < len(received - reference) / len(received) < 0.6


def test_the_weather_has_the_papers_variables(world):
    cube = open_cube(load_station(world.station), world.weather).load()
    assert cube.sizes["hour"] == 72
    assert tuple(cube["level"]) == LEVELS_HPA
    assert set(SINGLE_LEVEL) <= set(cube)
    assert 0 < float(cube["duct"].mean()) < 1
    assert bool(cube["sst"].isnull().any())
    with xr.open_dataset(world.weather / "waves.nc") as waves:
        assert set(np.diff(waves["latitude"])) == {-0.5}


def test_the_parabolic_model_with_weather_beats_standard_atmosphere(world):
    station = load_station(world.station)
    cube = open_cube(station, world.weather).isel(hour=slice(0, 72, 6))
    maps = np.concatenate(list(ParabolicModel().predict(station, Terrain(), cube)))
    standard = next(ParabolicModel().predict(station, Terrain(), None))
    truth = xr.load_dataset(world.truth / "reception.nc")["probability"].values[::6]
    assert maps.shape == truth.shape
    assert 0 < np.mean((maps - truth) ** 2) < 0.7 * np.mean((standard - truth) ** 2)


def test_nothing_is_received_in_an_outage(log, faults):
    start, end = faults.filter(kind="station_outage").select("start", "end").row(0)
    assert not log.reports["time"].is_between(start, end).any()
    assert log.reports["time"].is_between(start - timedelta(minutes=1), start).any()
    assert log.reports["time"].is_between(end, end + timedelta(minutes=1)).any()


def test_a_switched_off_ship_is_in_neither_feed(world, log, faults):
    switch_offs = faults.filter(kind="silence")
    assert len(switch_offs) == 15
    assert (switch_offs["end"] - switch_offs["start"]).dt.total_minutes().is_between(29, 360).all()
    assert filter_to_spans(log.reports, switch_offs).is_empty()
    assert filter_to_spans(read_ais(world.reference).reports, switch_offs).is_empty()
    earlier = switch_offs.with_columns(start=pl.col("start") - timedelta(minutes=30))
    assert filter_to_spans(log.reports, earlier).n_unique(["mmsi", "start"]) == 15


def test_spoofed_positions_exceed_hourly_range(world, log, faults):
    station, spoofs = load_station(world.station), faults.filter(kind="out_of_range")
    reports = log.reports.join(spoofs, "mmsi", how="semi")
    assert reports["mmsi"].n_unique() == len(spoofs) > 5
    path = station.lat, station.lon, *reports.select("lat", "lon").to_numpy().T
    hours = reports["time"].dt.truncate("1h").dt.replace_time_zone(None).to_numpy()
    true_km = xr.load_dataset(world.truth / "reception.nc")["range_km"].sel(
        hour=xr.DataArray(hours), bearing=xr.DataArray(compute_bearing_deg(*path)), method="nearest"
    )
    ratio = compute_distance_km(*path) / true_km.values
    assert 1.45 < ratio.min() < ratio.max() < 5.05


def test_wrong_statuses_contradict_the_motion(log, faults):
    reports = filter_to_spans(log.reports, faults.filter(kind="wrong_status"))
    assert reports.n_unique(["mmsi", "start"]) == 6
    assert ((reports["sog"] > 1) == (reports["status"] != 0)).mean() > 0.97


def test_drifting_ships_are_slow_with_large_drift_angle(log, faults):
    reports = filter_to_spans(log.reports, faults.filter(kind="drifting")).drop_nulls("heading")
    assert reports["sog"].is_between(0.2, 1.8).all()
    assert wrap_degrees(reports["heading"] - reports["cog"]).median() == pytest.approx(85, abs=5)
