"""Stays: stationary episodes, each with its role, its port and the user's zone that holds it."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from seaken.events.gazetteer import find_nearest_ports
from seaken.events.geometry import M_PER_DEGREE
from seaken.events.particulars import has_ship_type
from seaken.events.zones import Zone, locate_points
from seaken.geo.coastline import is_near_land

BERTH, ANCHORAGE, PORT = "berth", "anchorage", "port"
QUAY_KM = 2.0
"""A moored vessel within this distance of land, or of a listed port, is at a berth."""
BERTH_PORT_KM, SMALL_CRAFT_PORT_KM, ANCHORAGE_PORT_KM = 20.0, 10.0, 65.0
"""How far a berth, and an anchored small craft or ship, may be from the port that it is given."""
MIN_SHIP_LENGTH_M = 70.0
MIN_PORT_AREA_KM2 = 4.0
"""A zone without a `kind` names a port if it is at least this large."""


def is_large_ship(prefix: str = "") -> pl.Expr:
    """Test for a seagoing ship: by length or, without one, by type."""
    by_type = has_ship_type("cargo", "tanker", column=f"{prefix}ship_type")
    length_m = pl.col(f"{prefix}length_m")
    return pl.when(length_m > 0).then(length_m >= MIN_SHIP_LENGTH_M).otherwise(by_type)


def is_near_quay(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Test for land within `QUAY_KM`. A second, finer probe finds islets."""
    is_near = is_near_land(QUAY_KM, lat, lon)
    is_near[~is_near] = is_near_land(QUAY_KM / 5, lat[~is_near], lon[~is_near])
    return is_near


def locate_stays(stays: pl.DataFrame, zones: Sequence[Zone] = ()) -> pl.DataFrame:
    """Add `role`, `zone`, `port` and `unlocode`.

    `role` is `berth`, `anchorage`, or null for a vessel that is moored at sea, as at a platform.
    `zone` is the smallest of the user's zones that contains the stay and is not of kind `port`.

    Args:
        stays: Anchored and moored episodes, with `ship_type` and `length_m`.
        zones: The user's zones. Their `kind`, `port` and `unlocode` override what is inferred.
    """
    lat, lon = stays["lat"].to_numpy(), stays["lon"].to_numpy()
    is_moored = (stays["behavior"] == "moored").to_numpy()
    has_quay = np.zeros(len(stays), bool)
    has_quay[is_moored] = is_near_quay(lat[is_moored], lon[is_moored])
    place_zones = _describe_zones([zone for zone in zones if zone.kind != PORT], lat, lon)
    port_zones = _describe_zones([zone for zone in zones if _is_port(zone)], lat, lon)
    nearest = find_nearest_ports(lat, lon)

    in_zone = place_zones["name"].is_not_null() | port_zones["name"].is_not_null()
    kind = place_zones["kind"].replace("terminal", BERTH)
    at_berth = pl.Series(is_moored) & (pl.Series(has_quay) | (nearest["port_km"] <= QUAY_KM))
    is_small_zone = place_zones["is_small"].fill_null(False)
    may_be_ship = is_large_ship() | (pl.col("ship_type").is_null() & pl.col("length_m").is_null())
    role = (
        pl.when(kind.is_in([BERTH, ANCHORAGE]).fill_null(False))
        .then(kind)
        .when(at_berth | (pl.Series(is_moored) & is_small_zone))
        .then(pl.lit(BERTH))
        .when(~pl.Series(is_moored) | may_be_ship)
        .then(pl.lit(ANCHORAGE))
    )
    has_listed_port = (
        pl.when(has_ship_type("pleasure", "sailing") & (role == BERTH))
        .then(nearest["port_km"] <= BERTH_PORT_KM)
        .when(role == BERTH)
        .then(nearest["scaled_km"] <= BERTH_PORT_KM)
        .when(is_large_ship())
        .then(nearest["port_km"] <= ANCHORAGE_PORT_KM)
        .when(may_be_ship)
        .then(nearest["port_km"] <= BERTH_PORT_KM)
        .otherwise(nearest["port_km"] <= SMALL_CRAFT_PORT_KM)
    )
    listed_port = pl.when(has_listed_port).then(nearest["port"])
    zone_ports = place_zones["port"], port_zones["port"], port_zones["name"]
    return stays.with_columns(
        role=role,
        zone=place_zones["name"],
        port=pl.coalesce(*zone_ports, listed_port, pl.when(in_zone).then(place_zones["name"])),
        unlocode=pl.coalesce(
            place_zones["unlocode"],
            port_zones["unlocode"],
            pl.when(has_listed_port).then(nearest["unlocode"]),
        ),
    )


def _describe_zones(zones: Sequence[Zone], lat: np.ndarray, lon: np.ndarray) -> pl.DataFrame:
    """Return the attributes of the smallest zone at each position; null outside all zones."""
    schema = dict.fromkeys(("name", "kind", "port", "unlocode"), pl.String) | {"is_small": bool}
    rows = [(z.name, z.kind, z.port, z.unlocode, not _is_large(z)) for z in zones]
    attributes = pl.DataFrame([*rows, (None,) * len(schema)], schema, orient="row")
    return attributes[locate_points(zones, lat, lon) % len(attributes)]


def _is_port(zone: Zone) -> bool:
    return zone.kind == PORT or (zone.kind is None and zone.line is None and _is_large(zone))


def _is_large(zone: Zone) -> bool:
    km2_per_square_degree = (M_PER_DEGREE / 1000) ** 2 * np.cos(np.radians(zone.area.bounds[1]))
    return bool(shapely.area(zone.area) * km2_per_square_degree >= MIN_PORT_AREA_KM2)
