"""Port calls and encounters against the ground truth of simulated traffic with planted transfers.

python -m benchmarks.events_simulated [SEED...]
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.geo.coastline import distance_to_land_km
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km
from seaken.geo.station import load_station
from seaken.pipelines.events.calls import list_port_calls
from seaken.pipelines.events.encounters import list_encounters
from seaken.simulate.feeds import to_timestamp
from seaken.simulate.fleet import make_fleet
from seaken.simulate.route_network import RouteNetwork, offset_points
from seaken.simulate.traffic import Traffic
from seaken.simulate.voyages import DAY_S, HOUR_S, Activity, Itinerary, Planner

STATIONS = sorted((Path(__file__).parents[1] / "examples").glob("*.toml"))
TEST_SEEDS = (11, 12)
"""Seeds 1 and 2 were used in development."""
SHIP_COUNT, TRANSFER_COUNT, DAY_COUNT = 80, 30, 4
LOSS = 0.2
TOLERANCE_S = 600
MOTIONS = (Activity.ANCHORED, Activity.DRIFTING, Activity.UNDERWAY)
MAX_ANCHORAGE_KM = 20
"""A true call begins at the anchorage that precedes its berth, if that is the port's own."""


class World(NamedTuple):
    reports: pl.DataFrame
    calls: pl.DataFrame
    transfers: pl.DataFrame


def simulate_traffic(seed: int, day_count: int = DAY_COUNT, ship_count: int = SHIP_COUNT) -> World:
    """Return the reports, of which `LOSS` are dropped, and the true calls and transfers."""
    rng = np.random.default_rng(seed)
    routes = RouteNetwork(load_station(STATIONS[seed % len(STATIONS)]), rng)
    fleet = make_fleet(ship_count + 2 * TRANSFER_COUNT, rng).with_row_index("ship")
    planted_type = pl.Series(rng.choice([80, 80, 70], len(fleet)))
    fleet = fleet.with_columns(
        ship_type=pl.when(pl.col("ship") < ship_count).then("ship_type").otherwise(planted_type)
    )
    downwind_deg = np.cumsum(rng.normal(0, 8, 24 * day_count + 1))
    planner = Planner(routes, downwind_deg, lambda points: np.ones(len(points), bool), rng)
    plans, transfers = [planner.plan_voyages(fleet[:ship_count])], []
    open_sea = rng.permutation(routes.waypoints[distance_to_land_km(*routes.waypoints.T) > 45])
    for index in range(TRANSFER_COUNT):
        host = ship_count + 2 * index
        start_s = rng.uniform(8 * HOUR_S, (day_count - 0.8) * DAY_S)
        end_s, motion = start_s + rng.uniform(1, 12) * HOUR_S, MOTIONS[index % len(MOTIONS)]
        # Antennas are a beam apart, and up to half the longer ship's length along it.
        length_m = fleet["length_m"][host : host + 2].max()
        offset = (
            rng.uniform(0, 360),
            np.hypot(rng.uniform(20, 55), rng.uniform(0, length_m / 2)) / 1000,
        )
        itineraries = plan_transfer(open_sea[index], start_s, end_s, motion, offset, rng)
        for ship, rows in enumerate(itineraries, host):
            plan = pl.DataFrame(rows, ["time_s", "lat", "lon", "activity"], orient="row")
            plans.append(plan.with_columns(ship=ship).cast(plans[0].schema))
        transfers.append((host, start_s, end_s, motion, offset))
    traffic = Traffic(fleet, pl.concat(plans), downwind_deg, rng)

    days = []
    for day in map(traffic.simulate_day, range(day_count)):
        for host, start_s, end_s, motion, offset in transfers:
            if motion == Activity.ANCHORED:  # the second ship swings with the first
                during = (day.time_s[host + 1] >= start_s) & (day.time_s[host + 1] <= end_s)
                points = np.column_stack([day.lat[host, during], day.lon[host, during]])
                day.lat[host + 1, during], day.lon[host + 1, during] = offset_points(
                    points, *offset
                ).T
                for name in ("sog", "cog", "heading"):
                    getattr(day, name)[host + 1, during] = getattr(day, name)[host, during]
        kept = day.sent & (rng.random(day.sent.shape) > LOSS)
        columns = {
            n: getattr(day, n)[kept] for n in ("time_s", "lat", "lon", "sog", "cog", "heading")
        }
        days.append(pl.DataFrame(columns | {"ship": np.nonzero(kept)[0]}, nan_to_null=True))
    reports = pl.concat(days).join(fleet.select("ship", "mmsi", "ship_type", "length_m"), on="ship")
    mmsi = fleet["mmsi"]
    true_transfers = pl.DataFrame(
        [
            (*sorted(mmsi[host : host + 2]), start_s, end_s, motion.name.lower())
            for host, start_s, end_s, motion, _ in transfers
        ],
        ["mmsi", "other_mmsi", "start_s", "end_s", "true_motion"],
        orient="row",
    )
    return World(
        reports.with_columns(time=to_timestamp(pl.col("time_s"))).drop("time_s", "ship"),
        list_true_calls(traffic.build_episodes(day_count * DAY_S), day_count * DAY_S),
        true_transfers,
    )


def plan_transfer(point, start_s, end_s, motion, offset, rng) -> list[np.ndarray]:
    """Return the waypoints of two ships that meet at `point`, and otherwise anchor far apart."""
    speed_kn = {Activity.ANCHORED: 0, Activity.DRIFTING: rng.uniform(0.3, 1.2)}.get(motion)
    hours = (end_s - start_s) / HOUR_S
    speed_kn = min(rng.uniform(2, 6), 20 / hours) if speed_kn is None else speed_kn
    last_point = offset_points(point, rng.uniform(0, 360), speed_kn * KM_PER_NAUTICAL_MILE * hours)
    bearing_deg, itineraries = rng.uniform(0, 360), []
    for index in range(2):
        first, last = (offset_points(p, offset[0], index * offset[1]) for p in (point, last_point))
        origin, target = (offset_points(p, bearing_deg + 120 * index, 20) for p in (first, last))
        trial = Itinerary(0, origin)
        trial.add_passage(first[None], 10)
        lead_s = HOUR_S * (index == 0 and motion == Activity.ANCHORED)
        plan = Itinerary(-DAY_S, origin)
        plan.add_stop((DAY_S + start_s - lead_s - trial.time_s) / HOUR_S, Activity.ANCHORED)
        plan.add_passage(first[None], 10)
        plan.add_legs(last[None], np.array([end_s - start_s + 2 * lead_s]), motion)
        plan.add_passage(target[None], 10)
        plan.add_stop(24 * 400, Activity.ANCHORED)
        itineraries.append(np.vstack(plan.rows))
    return itineraries


def list_true_calls(episodes: pl.DataFrame, end_s: float) -> pl.DataFrame:
    """Return each berth stay of at least 15 minutes in the data, with its wait at anchor."""
    stays = episodes.filter(pl.col("behavior").is_in(["anchored", "moored"]))
    previous = stays.select(pl.exclude("mmsi").shift().over("mmsi"))
    distance_km = compute_distance_km(
        *(frame[name].to_numpy() for frame in (stays, previous) for name in ("lat", "lon"))
    )
    waited = (previous["behavior"] == "anchored") & pl.Series(distance_km <= MAX_ANCHORAGE_KM)
    return (
        stays.with_columns(
            start_s=pl.when(waited).then(previous["start_s"]).otherwise("start_s"),
            true_wait_s=pl.when(waited).then(previous["end_s"] - previous["start_s"]).otherwise(0),
            true_berth_s=pl.col("end_s") - pl.col("start_s"),
        )
        .filter(pl.col("behavior") == "moored", pl.col("true_berth_s") >= 900)
        .select("mmsi", "start_s", "end_s", "true_wait_s", "true_berth_s")
    )


def score_world(world: World) -> dict[str, int]:
    """Count the true events, those found, and the events that match none."""

    def is_close(time: str, seconds: str) -> pl.Expr:
        return (
            pl.col(time) - to_timestamp(pl.col(seconds))
        ).dt.total_seconds().abs() <= TOLERANCE_S

    def overlaps(start: str, end: str) -> pl.Expr:
        first, last = (to_timestamp(pl.col(name)) for name in ("start_s", "end_s"))
        return (pl.col(start) < last) & (pl.col(end) > first)

    calls = list_port_calls(world.reports).filter(pl.col("berth_h") > 0)
    pairs = world.calls.join(calls, on="mmsi").filter(overlaps("arrival", "departure"))
    timed = pairs.filter(is_close("arrival", "start_s"), is_close("departure", "end_s"))
    encounters = list_encounters(world.reports).filter(kind="transfer")
    matches = world.transfers.join(encounters, on=["mmsi", "other_mmsi"]).filter(
        overlaps("start", "end")
    )
    return {
        "true calls": len(world.calls),
        "found, both times within 10 min": len(timed),
        "of those, wait and berth hours within 10 min": len(
            timed.filter(
                (3600 * pl.col("wait_h").fill_null(0) - pl.col("true_wait_s")).abs() <= TOLERANCE_S,
                (3600 * pl.col("berth_h") - pl.col("true_berth_s")).abs() <= TOLERANCE_S,
            )
        ),
        "false calls at a berth": len(calls.join(pairs, on=["mmsi", "arrival"], how="anti")),
        "planted transfers": len(world.transfers),
        "found as transfers": matches["mmsi"].n_unique(),
        "of those, both times within 10 min": len(
            matches.filter(is_close("start", "start_s"), is_close("end", "end_s"))
        ),
        "other transfers": len(encounters) - len(matches),
    }


def main(seeds: list[int]) -> None:
    scores = pl.DataFrame([score_world(simulate_traffic(seed)) for seed in seeds])
    for name, counts in scores.to_dict().items():
        print(f"{name}: {counts.sum()} {counts.to_list()}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or list(TEST_SEEDS))
