"""The simulation loop: each day's true state, and what the station and reference feed observe."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.environment.terrain import Terrain, compute_land_fraction
from seaken.geo.geodesy import KM_PER_DEGREE
from seaken.geo.grid import CELL_DEG
from seaken.geo.station import Station
from seaken.propagation.coverage import Coverage, Margins
from seaken.simulate import radio
from seaken.simulate.climates import DuctClimate
from seaken.simulate.era5 import compute_era5_variables
from seaken.simulate.faults import MIN_COVERED_PROBABILITY, Fault, inject_ship_faults, plan_outages
from seaken.simulate.fields import Field, RandomField, project_cells_km
from seaken.simulate.fleet import make_fleet
from seaken.simulate.route_network import Points, RouteNetwork
from seaken.simulate.spoofers import SPOOFERS_PER_DAY, Spoofers, compute_true_range_km
from seaken.simulate.traffic import MINUTES_PER_DAY, Traffic, TrafficDay, build_schedule
from seaken.simulate.voyages import Planner
from seaken.simulate.weather import Weather

SEA_KM2_PER_SHIP, MIN_DEFAULT_SHIPS, MAX_DEFAULT_SHIPS = 1800, 40, 400
STATIC_MINUTES = 6
REFERENCE_MINUTES = 9
REFERENCE_THRESHOLD = -1.04
"""The reference feed has no coverage where a unit-variance field is below this: 15% of the sea."""
REFERENCE_LOSS = 0.1
HOUR_OF_MINUTE = np.arange(MINUTES_PER_DAY) // 60


@dataclass
class DayRecord:
    """One day. Times are in seconds (`time_s`) or hours (`hour`) from the world's start."""

    weather: list[dict[str, Field]]
    received: pl.DataFrame
    """The station's reports. Those marked `has_static` came with a static message."""
    reference: pl.DataFrame
    probability: Field
    """(hour, cell): P(a transiting Class A ship is received), if the station is up."""
    range_km: NDArray[np.float64]
    """(hour, bearing)."""
    cells: pl.DataFrame
    faults: list[Fault]


class World:
    """A deterministic function of the seed. Weather, traffic and radio use separate RNG streams."""

    def __init__(
        self, station: Station, days: int, seed: int, climate: DuctClimate, ships: int | None
    ) -> None:
        self.station, self.days, self._grid = station, days, station.grid
        weather_rng, traffic_rng, self._rng = np.random.default_rng(seed).spawn(3)
        routes = RouteNetwork(station, traffic_rng)
        self._land = compute_land_fraction(self._grid).ravel().astype(np.float32)
        self._weather = Weather(station, self._land, climate, weather_rng)
        self.coverage = Coverage(station, Terrain())
        standard = self.coverage.compute_margins_db()

        def is_usually_covered(points: Points) -> NDArray[np.bool_]:
            return standard.ravel()[self.coverage.radials.locate_samples(*points.T)] > 20

        self.ship_count = ships = ships or self._compute_fleet_size()
        self.vessels = make_fleet(ships + SPOOFERS_PER_DAY * days, traffic_rng)
        self._fleet, self._spoofed_ships = self.vessels[:ships], self.vessels[ships:]
        self._mmsi = self._fleet["mmsi"].to_numpy()
        self._class_a = (self._fleet["transceiver"] == "A").to_numpy()[:, None]
        downwind = self._weather.compute_downwind_deg(np.arange(24 * days + 1))
        plan = Planner(routes, downwind, is_usually_covered, traffic_rng).plan_voyages(self._fleet)
        self.traffic = Traffic(self._fleet, plan, downwind, traffic_rng)

        installation_db = radio.draw_installations_db(self._rng, ships)[:, None]
        self._slot_losses = radio.draw_slot_losses(self._rng, ships)[:, None]
        self._offsets_db = installation_db + radio.CLASS_B_DB * ~self._class_a
        self._reference_field = RandomField(self._rng, project_cells_km(station), 120, 60)
        self._spoofers = Spoofers(station, self.coverage.radials, standard, self._rng)
        self.station_up = plan_outages(days, self._rng)

    def simulate_days(self) -> Iterator[DayRecord]:
        return map(self._simulate_day, range(self.days))

    def _compute_fleet_size(self) -> int:
        cell_km2 = (CELL_DEG * KM_PER_DEGREE) ** 2 * np.cos(np.radians(self._grid.get_centres()[0]))
        sea_km2 = cell_km2 @ (1 - self._land)
        return int(np.clip(sea_km2 / SEA_KM2_PER_SHIP, MIN_DEFAULT_SHIPS, MAX_DEFAULT_SHIPS))

    def _simulate_day(self, day_index: int) -> DayRecord:
        rng, up, ships = self._rng, self.station_up[day_index], len(self._mmsi)
        hours = 24 * day_index + np.arange(24)
        atmosphere = self._weather.compute_atmosphere(hours)
        heights_m = self.coverage.heights_m.astype(np.float32)
        profiles = (atmosphere.compute_m_profile(hour, heights_m) for hour in range(24))
        margins = np.stack([self.coverage.compute_margins_db(m) for m in profiles])

        day = self.traffic.simulate_day(day_index)
        cell = self._grid.locate_cells(day.lat, day.lon)
        samples = self.coverage.radials.locate_samples(day.lat, day.lon)
        margin_db = margins.reshape(24, -1)[HOUR_OF_MINUTE, samples]
        fading_db = rng.normal(0, radio.SLOW_FADING_DB, (ships, 24))[:, HOUR_OF_MINUTE]
        faded_db = margin_db + self._offsets_db + fading_db
        probability = radio.compute_report_probability(faded_db, self._slot_losses) * up
        covered = (probability >= MIN_COVERED_PROBABILITY) & self._class_a
        faults = inject_ship_faults(day, self._mmsi, covered, rng)
        sent = day.sent
        received = sent & (rng.random(probability.shape) < probability)
        static = build_schedule(STATIC_MINUTES, ships) & self._class_a
        has_static = static[received] & (rng.random(received.sum()) < probability[received])

        range_km = compute_true_range_km(self.coverage.radials, margins)
        spoofed_ships = self._spoofed_ships.slice(SPOOFERS_PER_DAY * day_index, SPOOFERS_PER_DAY)
        spoofed, spoof_faults = self._spoofers.inject_tracks(day_index, spoofed_ships, range_km, up)
        genuine = self._select_reports(day, received).with_columns(has_static=has_static)

        field = self._reference_field.compute_values(hours)[HOUR_OF_MINUTE, cell]
        referenced = sent & (field > REFERENCE_THRESHOLD) & build_schedule(REFERENCE_MINUTES, ships)
        referenced[referenced] = rng.random(referenced.sum()) > REFERENCE_LOSS

        reanalysis = self._weather.simulate_reanalysis(atmosphere, hours)
        eligible = sent & up & self._class_a & (cell >= 0)
        to_probability = radio.compute_transit_probability
        maps = [self.coverage.compute_cell_means(m, to_probability) for m in margins]
        return DayRecord(
            weather=[compute_era5_variables(reanalysis, self._land, hour) for hour in range(24)],
            received=pl.concat([genuine, *spoofed], how="diagonal_relaxed"),
            reference=self._select_reports(day, referenced),
            probability=np.stack(maps),
            range_km=range_km,
            cells=_compute_cell_truth(hours, eligible, cell, margin_db, received),
            faults=faults + spoof_faults,
        )

    def _select_reports(self, day: TrafficDay, mask: NDArray[np.bool_]) -> pl.DataFrame:
        names = ("time_s", "lat", "lon", "sog", "cog", "heading", "status")
        columns = {name: getattr(day, name)[mask] for name in names}
        return pl.DataFrame(columns | {"mmsi": self._mmsi.repeat(mask.sum(axis=1))})


def _compute_cell_truth(
    hours: NDArray[np.int64],
    eligible: NDArray[np.bool_],
    cell: NDArray[np.int64],
    margin_db: Margins,
    received: NDArray[np.bool_],
) -> pl.DataFrame:
    """Return, per occupied hour and cell, P(at least one ship is received) and the outcome."""
    ship, minute = np.nonzero(eligible)
    reports = pl.DataFrame({"hour": hours[minute // 60], "cell": cell[eligible], "ship": ship})
    runs = (
        reports.with_columns(heard=received[eligible], margin_db=margin_db[eligible])
        .group_by("hour", "cell", "ship", maintain_order=True)
        .agg("margin_db", pl.col("heard").any(), reports=pl.len().cast(pl.Int64))
    )
    run_starts = (runs["reports"].cum_sum() - runs["reports"]).to_numpy()
    probability = radio.compute_run_probabilities(
        runs["margin_db"].explode().to_numpy(), run_starts
    )
    return (
        runs.with_columns(miss=1 - probability)
        .group_by("hour", "cell")
        .agg(
            pl.col("heard").any().cast(pl.Int8),
            probability=1 - pl.col("miss").product(),
            ships=pl.len(),
        )
        .sort("hour", "cell")
    )
