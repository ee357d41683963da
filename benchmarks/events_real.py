"""Encounters, port calls and places on the US day.

    python -m benchmarks.events_real [SEED]

Compares encounters with Global Fishing Watch's rule and Galveston's anchorages with the official
boxes, and plots 20 random encounters and 20 random calls for a visual check.
"""

import sys
from datetime import timedelta

import numpy as np
import polars as pl
import shapely
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from benchmarks.measure import DATA, WORK_DIRECTORY
from seaken.events.encounters import describe_encounters
from seaken.events.places import find_places
from seaken.events.port_calls import find_port_calls
from seaken.events.proximity import find_proximity_runs, sample_positions
from seaken.events.stay_times import find_timed_episodes
from seaken.events.stays import is_near_quay
from seaken.geo.box import Box
from seaken.geo.coastline import coastline, distance_to_land_km
from seaken.geo.geodesy import to_ecef_km
from seaken.pipelines.behavior.classified_tracks import open_classified_tracks
from seaken.tabular.geometry_column import decode_geometries

US_DAY = DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst"
GALVESTON = Box(-95.0, 29.0, -94.3, 29.45)
RULE_SLOT_S, RULE_KM, RULE_SLOTS, RULE_KN, RULE_OFFSHORE_KM = 600, 0.5, 12, 2.0, 10.0
PLOT_COUNT = 20
COLORS = {"underway": "tab:blue", "anchored": "tab:orange", "moored": "tab:purple"}


def resample_reports(reports: pl.DataFrame) -> pl.DataFrame:
    """Interpolate each track to every tenth minute, across intervals of up to an hour."""
    pieces = []
    columns = reports.select("track", "mmsi", "lat", "lon", "sog", pl.col("time").dt.epoch("s"))
    track, mmsi, lat, lon, sog, seconds = (column.to_numpy() for column in columns)
    for rows in np.split(np.arange(len(track)), np.flatnonzero(np.diff(track)) + 1):
        times = seconds[rows]
        slots = np.arange(-(-times[0] // RULE_SLOT_S), times[-1] // RULE_SLOT_S + 1)
        after = np.searchsorted(times, slots * RULE_SLOT_S)
        slots = slots[times[after] - times[np.maximum(after - 1, 0)] <= 3600]
        values = [np.interp(slots * RULE_SLOT_S, times, each[rows]) for each in (lat, lon, sog)]
        pieces.append(np.column_stack([np.full(len(slots), mmsi[rows[0]]), slots, *values]))
    samples = pl.DataFrame(
        np.vstack(pieces), ["mmsi", "slot", "lat", "lon", "sog"], nan_to_null=True
    )
    return samples.cast({"mmsi": pl.Int32, "slot": pl.Int32, "sog": pl.Float32}).sort("mmsi")


def apply_rule(reports: pl.DataFrame) -> pl.DataFrame:
    """Find every pair within 500 m for 2 h at a median speed under 2 kn, wherever it is."""
    pairs = []
    for slot in resample_reports(reports).with_row_index("row").partition_by("slot"):
        points = to_ecef_km(slot["lat"].to_numpy(), slot["lon"].to_numpy())
        first, second = KDTree(points).query_pairs(RULE_KM, output_type="ndarray").T
        one, other = slot[first], slot[second]
        pairs.append(
            one.select(
                "mmsi",
                "slot",
                pl.col("lat", "lon").cast(pl.Float32),
                other_mmsi=other["mmsi"],
                sog=(one["sog"] + other["sog"]) / 2,
            )
        )
    is_first = (pl.col("slot").diff() != 1) | (pl.col("mmsi").diff() != 0)
    run = (is_first | (pl.col("other_mmsi").diff() != 0)).fill_null(True).cum_sum()
    return (
        pl.concat(pairs)
        .filter(pl.col("mmsi") != pl.col("other_mmsi"))
        .sort("mmsi", "other_mmsi", "slot")
        .group_by(run.alias("run"))
        .agg(pl.first("mmsi", "other_mmsi", "lat", "lon", "slot"), pl.len(), pl.median("sog"))
        .filter(pl.col("len") > RULE_SLOTS, pl.col("sog") < RULE_KN)
        .cast({"mmsi": pl.Int64, "other_mmsi": pl.Int64})
    )


def explain_pairs(
    runs: pl.DataFrame, encounters: pl.DataFrame, episodes: pl.DataFrame
) -> pl.DataFrame:
    """Return each pair that meets the rule, whether it does so offshore, and its outcome here."""
    moored = episodes.filter(behavior="moored")
    berths = moored.filter(is_near_quay(moored["lat"].to_numpy(), moored["lon"].to_numpy()))
    start = pl.from_epoch(pl.col("slot").cast(pl.Int64) * RULE_SLOT_S).dt.replace_time_zone("UTC")
    runs = runs.with_columns(
        first=start, last=start + pl.duration(seconds=(pl.col("len") - 1) * RULE_SLOT_S)
    )
    at_berth = pl.concat(
        runs.join(berths.select("start", "end", pl.col("mmsi").alias(key)), on=key)
        .filter(pl.col("start") < pl.col("last"), pl.col("end") > pl.col("first"))
        .select("run")
        for key in ("mmsi", "other_mmsi")
    )
    positions = runs.select("lat", "lon").unique()
    land_km = distance_to_land_km(positions["lat"].to_numpy(), positions["lon"].to_numpy())
    pair = ["mmsi", "other_mmsi"]
    outcomes = (
        encounters.sort("is_listed", "duration_h").group_by(pair).agg(pl.last("kind", "is_listed"))
    )
    return (
        runs.join(positions.with_columns(is_offshore=land_km > RULE_OFFSHORE_KM), on=["lat", "lon"])
        .group_by(pair)
        .agg(pl.any("is_offshore"), at_berth=pl.col("run").is_in(at_berth["run"].implode()).all())
        .join(outcomes, on=pair, how="left")
        .with_columns(
            outcome=pl.when("is_listed")
            .then(pl.format("listed: {}", "kind"))
            .when(pl.col("kind").is_not_null())
            .then(pl.format("with --all: {}", "kind"))
            .when("at_berth")
            .then(pl.lit("excluded: neighbors at a berth"))
            .otherwise(pl.lit("unexplained"))
        )
    )


def compare_anchorages(episodes: pl.DataFrame, vessels: pl.DataFrame) -> None:
    """Print how the anchorages found off Galveston and the official boxes cover each other."""
    boxes = pl.read_csv(DATA / "tracks" / "us-anchorage-boxes.csv.zst")
    boxes = boxes.filter(GALVESTON.contains(pl.col("south"), pl.col("west")))
    official = shapely.box(*boxes.select("west", "south", "east", "north").to_numpy().T)
    places = find_places(episodes, vessels).places
    found = places.filter(GALVESTON.contains(pl.col("lat"), pl.col("lon")), kind="anchorage")
    areas = decode_geometries(found["geometry"])
    inside = shapely.area(shapely.intersection(areas, shapely.union_all(official)))
    print(found.select("place", "call_count", in_boxes=(inside / shapely.area(areas)).round(2)))
    print(f"found area inside the boxes: {inside.sum() / shapely.area(areas).sum():.1%}")
    covered = shapely.area(shapely.intersection(official, shapely.union_all(areas)))
    print(boxes.select("name", covered=(covered / shapely.area(official)).round(2)))


def plot_samples(events: pl.DataFrame, reports: pl.DataFrame, name: str, seed: int) -> None:
    """Plot random events: each one's map beside its separation or, for a call, its speed."""
    figure = Figure((24, 15), layout="constrained")
    axes = figure.subplots(5, 8).reshape(-1, 2)
    for event, (chart, series) in zip(
        events.sample(PLOT_COUNT, seed=seed).to_dicts(), axes, strict=True
    ):
        start, end = event.get("start") or event["arrival"], event.get("end") or event["departure"]
        margin = timedelta(hours=1.5)
        tracks = [
            reports.filter(
                pl.col("mmsi") == event[key],
                pl.col("time").is_between(start - margin, end + margin),
            )
            for key in ("mmsi", "other_mmsi")
            if key in event
        ]
        hours = [(track["time"] - start).dt.total_seconds().to_numpy() / 3600 for track in tracks]
        if len(tracks) == 2:
            for index, (track, other) in enumerate((tracks, tracks[::-1])):
                chart.plot(track["lon"], track["lat"], ".-", ms=3, lw=0.5)
                position = (
                    np.interp(hours[index], hours[1 - index], other[n]) for n in ("lat", "lon")
                )
                offset_km = to_ecef_km(*position) - to_ecef_km(
                    track["lat"].to_numpy(), track["lon"].to_numpy()
                )
                series.semilogy(hours[index], 1000 * np.linalg.norm(offset_km, axis=1), ".", ms=3)
            series.set_ylim(10, 5000)
            title = (
                "{name} ({ship_type})\n{other_name} ({other_ship_type})",
                "{kind}, {context}\n{motion}, {separation_m} m",
            )
        else:
            colors = [COLORS.get(behavior, "gray") for behavior in tracks[0]["behavior"]]
            chart.scatter(tracks[0]["lon"], tracks[0]["lat"], 6, colors, zorder=3)
            series.scatter(hours[0], tracks[0]["sog"], 4, colors)
            title = (
                "{name} ({ship_type})\n{port}",
                "wait {wait_h}, berth {berth_h}, shifts {shift_count}\n"
                "observed {arrival_observed}, {departure_observed}",
            )
        series.axvspan(0, (end - start).total_seconds() / 3600, color="green", alpha=0.1)
        (west, east), (south, north) = chart.get_xlim(), chart.get_ylim()
        half_deg = max(east - west, north - south, 0.04) / 2
        lon, lat = (west + east) / 2, (south + north) / 2
        box = Box(lon - half_deg, lat - half_deg, lon + half_deg, lat + half_deg)
        for ring in coastline(box):
            chart.fill(*ring.T, color="tan", alpha=0.4, zorder=0)
        chart.set(
            xlim=box[::2],
            ylim=box[1::2],
            xticks=[],
            yticks=[],
            xlabel=f"{lat:.3f} {lon:.3f}, {222 * half_deg:.0f} km",
        )
        chart.set_title(title[0].format(**event))
        series.set_title(title[1].format(**event))
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    figure.savefig(WORK_DIRECTORY / f"{name}.png", dpi=80)
    print(f"plotted {WORK_DIRECTORY / name}.png")


def main(seed: int) -> None:
    pl.Config(tbl_rows=40, fmt_str_lengths=50)
    with open_classified_tracks(US_DAY) as source:
        partitions, vessels = list(source.map_partitions(pl.DataFrame.clone)), source.vessels
    episodes = pl.concat(map(find_timed_episodes, partitions))
    samples = pl.concat(sample_positions(partition, vessels) for partition in partitions)
    encounters = describe_encounters([find_proximity_runs(samples)], vessels)
    reports = pl.concat(partitions).select("mmsi", "track", "time", "lat", "lon", "sog", "behavior")
    print(encounters.group_by("is_listed", "kind").len().sort("is_listed", "kind"))
    pairs = explain_pairs(apply_rule(reports), encounters, episodes)
    print(pairs.group_by("is_offshore", "outcome").len().sort("is_offshore", "outcome"))
    print(pairs.filter(outcome="unexplained"))
    compare_anchorages(episodes, vessels)
    calls = find_port_calls(episodes, vessels)
    print(f"{len(calls):,} calls, {calls['unlocode'].is_null().mean():.1%} without a UN/LOCODE")
    plot_samples(encounters.filter("is_listed"), reports, "encounters", seed)
    plot_samples(calls, reports, "port-calls", seed)
    has_end = pl.col("arrival_observed") | pl.col("departure_observed")
    plot_samples(
        calls.filter(has_end, pl.col("ship_type").is_between(70, 89)), reports, "ship-calls", seed
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1)
