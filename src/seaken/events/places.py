"""Places: berths and anchorages, found from the stays or given as zones, and their statistics."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from seaken.ais.schema import TIME, conform_to_schema
from seaken.events.geometry import buffer_locally, encode_geometries
from seaken.events.particulars import PARTICULARS
from seaken.events.port_calls import find_call_stays, summarize_calls
from seaken.events.stays import ANCHORAGE, BERTH, PORT, QUAY_KM
from seaken.events.survival import estimate_medians
from seaken.events.zones import Zone, find_zone_names
from seaken.geo.coastline import is_near_land
from seaken.geo.geodesy import to_ecef_km, wrap_degrees

PLACES = pl.Schema(
    {
        "place": pl.String(),
        "kind": pl.String(),
        "port": pl.String(),
        "unlocode": pl.String(),
        "call_count": pl.Int64(),
        "vessel_count": pl.Int64(),
        "censored_count": pl.Int64(),
        "median_stay_h": pl.Float64(),
        "stay_is_lower_bound": pl.Boolean(),
        "wait_count": pl.Int64(),
        "median_wait_h": pl.Float64(),
        "wait_is_lower_bound": pl.Boolean(),
        "mean_queue": pl.Float64(),
        "max_queue": pl.Int64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "geometry": pl.Binary(),
    }
)
QUEUES = pl.Schema(
    {"place": pl.String(), "hour": TIME, "vessel_count": pl.Int64(), "queue": pl.Int64()}
)
"""The vessels at a place at the start of an hour, and those waiting at anchor in it or for it.
Hours in which both are 0 are omitted."""

BERTH_LINK_KM, INSHORE_LINK_KM, OFFSHORE_LINK_KM = 0.2, 1.2, 4.0
"""Stays closer than this belong to one berth, or to one anchorage near land or away from it."""
INSHORE_KM = 2.5 * QUAY_KM
MARGIN_M = {BERTH: 60.0, ANCHORAGE: 400.0}
MIN_ANCHORAGE_VESSELS = 2


class Places(NamedTuple):
    places: pl.DataFrame
    queues: pl.DataFrame


def find_places(
    episodes: pl.DataFrame, vessels: pl.DataFrame, zones: Sequence[Zone] = ()
) -> Places:
    """Return the `PLACES` and their hourly `QUEUES`.

    Args:
        episodes: The `EPISODES` of all vessels.
        vessels: Their `VESSELS` rows.
        zones: The places. If there are none, or only ports, places are found from the stays.
    """
    stays = _assign_places(find_call_stays(episodes, vessels, zones), zones)
    calls = summarize_calls(stays)
    queues = _count_queues(stays)
    located = stays.drop_nulls("place")
    visits = located.group_by("place", "call").agg(
        pl.first("mmsi"),
        pl.sum("duration_h"),
        has_berth=(pl.col("role") == BERTH).any(),
        is_censored=~(pl.first("start_observed") & pl.last("end_observed")),
    )
    waits = (
        visits.filter("has_berth")
        .select("place", "call")
        .join(
            calls.filter(
                (pl.col("wait_h") > 0) | (pl.col("approach_observed") & pl.col("arrival_observed"))
            ),
            on="call",
        )
        .select("place", duration_h="wait_h", is_censored=~pl.col("arrival_observed"))
    )
    hour_count = episodes.select(_list_hours(pl.min("start"), pl.max("end")).list.len()).item()
    statistics = [
        visits.group_by("place").agg(
            call_count=pl.len(),
            vessel_count=pl.n_unique("mmsi"),
            censored_count=pl.sum("is_censored"),
        ),
        _estimate_medians(visits, "stay"),
        waits.group_by("place").len("wait_count"),
        _estimate_medians(waits, "wait"),
        queues.group_by("place").agg(
            mean_queue=(pl.sum("queue") / (hour_count or 1)).round(2), max_queue=pl.max("queue")
        ),
    ]
    places = _describe_places(located, zones)
    for columns in statistics:
        places = places.join(columns, on="place", how="left")
    places = places.with_columns(pl.col("^.*_count$", "^.*_queue$").fill_null(0))
    ordered = places.sort("call_count", "place", descending=[True, False])
    return Places(conform_to_schema(ordered, PLACES), queues)


def add_places(episodes: pl.DataFrame, zones: Sequence[Zone] = ()) -> pl.DataFrame:
    """Add `place`, as `find_places` names it. It is null for passages and for stays in no place.

    Args:
        episodes: The episodes of all vessels, with their particulars.
        zones: The user's places, if any.
    """
    vessels = episodes.select("mmsi", *PARTICULARS).unique("mmsi")
    stays = _assign_places(find_call_stays(episodes, vessels, zones), zones)
    place = pl.repeat(None, len(episodes), dtype=pl.String, eager=True)
    place = place.scatter(stays["episode_index"], stays["place"])
    if named := _select_place_zones(zones):  # a zone also holds the stays that are in no call
        names = find_zone_names(named, episodes["lat"].to_numpy(), episodes["lon"].to_numpy())
        place = names.zip_with(episodes["behavior"].is_in(["anchored", "moored"]), place)
    return episodes.with_columns(place=place)


def _select_place_zones(zones: Sequence[Zone]) -> list[Zone]:
    return [zone for zone in zones if zone.kind != PORT]


def _assign_places(stays: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """Add `place`: the stay's zone, or its cluster's name, such as `Galveston berth 3`."""
    if _select_place_zones(zones):
        return stays.with_columns(place="zone")
    lat, lon = stays["lat"].to_numpy(), stays["lon"].to_numpy()
    at_berth = (stays["role"] == BERTH).to_numpy()
    link_km = np.full(len(stays), BERTH_LINK_KM)
    is_inshore = is_near_land(INSHORE_KM, lat[~at_berth], lon[~at_berth])
    link_km[~at_berth] = np.where(is_inshore, INSHORE_LINK_KM, OFFSHORE_LINK_KM)
    points = to_ecef_km(lat, lon)
    cluster = np.zeros(len(stays), np.int64)
    for distance_km in np.unique(link_km):
        rows = link_km == distance_km
        cluster[rows] = cluster.max() + 1 + _cluster_points(points[rows], distance_km)
    stays = stays.with_columns(cluster=cluster)
    number = pl.int_range(1, pl.len() + 1).over("port", "role")
    names = (
        stays.group_by("cluster")
        .agg(pl.first("role"), _get_mode("port"), pl.min("lon", "lat"), pl.n_unique("mmsi"))
        .filter((pl.col("role") == BERTH) | (pl.col("mmsi") >= MIN_ANCHORAGE_VESSELS))
        .sort("lon", "lat")
        .select(
            "cluster",
            place=pl.format("{} {} {}", pl.col("port").fill_null("unnamed"), "role", number),
        )
    )
    return stays.join(names, on="cluster", how="left", maintain_order="left").drop("cluster")


def _cluster_points(points: np.ndarray, link_km: float) -> np.ndarray:
    """Label the single-linkage clusters. Snapping to a grid bounds the links of each point."""
    cell_km = link_km / 4
    cells, cell = np.unique(np.round(points / cell_km), axis=0, return_inverse=True)
    first, second = KDTree(cells * cell_km).query_pairs(link_km, output_type="ndarray").T
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(len(cells),) * 2)
    return connected_components(links, directed=False)[1][cell]


def _get_mode(name: str) -> pl.Expr:
    return pl.col(name).drop_nulls().mode().min()


def _describe_places(stays: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """Return each `place` with its `kind`, `port`, `unlocode`, position and `geometry`."""
    port = _get_mode("port")
    described = (
        stays.group_by("place")
        .agg(
            port,
            _get_mode("role").alias("kind"),
            pl.col("unlocode").filter(pl.col("port") == port).min(),
        )
        .sort("place")
    )
    if named := _select_place_zones(zones):
        members: dict[str, list[Zone]] = {}
        for zone in named:
            members.setdefault(zone.name, []).append(zone)
        areas = np.array([shapely.union_all([z.area for z in same]) for same in members.values()])
        rows = [(name, z.kind, z.port, z.unlocode) for name, (z, *_) in members.items()]
        schema = dict.fromkeys(("place", "kind", "port", "unlocode"), pl.String)
        kind = pl.col("kind").replace("terminal", BERTH)
        described = (
            pl.DataFrame(rows, schema, orient="row")
            .with_columns(pl.when(kind.is_in([BERTH, ANCHORAGE])).then(kind))
            .update(described, on="place")
        )
    else:
        first_lon = pl.col("lon").first().over("place")
        points = stays.sort("place").select(
            first_lon + wrap_degrees(pl.col("lon") - first_lon), "lat", pl.col("place").rle_id()
        )
        groups = shapely.multipoints(points[:, :2].to_numpy(), indices=points["place"].to_numpy())
        margin_m = described["kind"].replace_strict(MARGIN_M, return_dtype=pl.Float64).to_numpy()
        areas = buffer_locally(shapely.convex_hull(groups), margin_m)
    lon, lat = shapely.get_coordinates(shapely.centroid(areas)).T
    return described.with_columns(
        encode_geometries(areas), lat=lat.round(5), lon=wrap_degrees(lon).round(5)
    )


def _estimate_medians(durations: pl.DataFrame, noun: str) -> pl.DataFrame:
    names = {"median_h": f"median_{noun}_h", "is_lower_bound": f"{noun}_is_lower_bound"}
    return estimate_medians(durations, "place").rename(names)


def _list_hours(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    """List the whole hours from `start` to `end`, inclusive, as hours since the epoch."""
    return pl.int_ranges(-(-start.dt.epoch("s") // 3600), end.dt.epoch("s") // 3600 + 1)


def _count_queues(stays: pl.DataFrame) -> pl.DataFrame:
    at_berth = pl.col("role") == BERTH
    berth_index = pl.when(at_berth).then(pl.int_range(pl.len()))
    stays = stays.with_columns(next_berth=berth_index).select(
        "mmsi",
        "place",
        is_waiting=~at_berth,
        hour=_list_hours(pl.col("start"), pl.col("end")),
        next_berth=pl.col("next_berth").backward_fill().over("call"),
    )
    waiting = stays.with_columns(place=pl.col("place").gather("next_berth")).filter("is_waiting")
    mmsi = pl.col("mmsi")
    queues = (
        pl.concat([stays.with_columns(is_present=True), waiting.with_columns(is_present=False)])
        .drop_nulls("place")
        .explode("hour", empty_as_null=False)
        .group_by("place", "hour")
        .agg(
            vessel_count=mmsi.filter("is_present").n_unique(),
            queue=mmsi.filter("is_waiting").n_unique(),
        )
        .with_columns(pl.col("hour") * 3_600_000_000)
    )
    return conform_to_schema(queues, QUEUES).sort("place", "hour")
