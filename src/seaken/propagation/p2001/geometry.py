"""Path geometry from the terrain profile, under median refraction (sections 3.2 to 3.9)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.atmosphere import compute_curvature, compute_effective_radius_km
from seaken.propagation.p2001.inputs import Array, Profiles, Radio, Zone


class Horizon(NamedTuple):
    elevation_mrad: Array
    distance_km: Array
    point_index: NDArray[np.intp]


class Terminal(NamedTuple):
    """One end of each path."""

    ground_m: Array
    altitude_m: Array
    horizon: Horizon
    horizon_ground_m: Array
    ducting_height_m: Array
    diffraction_height_m: Array
    to_sea_km: Array


@dataclass(frozen=True)
class Geometry:
    length_km: Array
    radius_km: Numbers
    mid_lat: Array
    mid_ground_m: Array
    line_of_sight: NDArray[np.bool_]
    roughness_m: Array
    sea_fraction: Array
    longest_land_km: Array
    longest_inland_km: Array
    tx: Terminal
    rx: Terminal

    @property
    def arc_mrad(self) -> Array:
        """The angle that the path subtends at the effective Earth's centre (3.5.4)."""
        return 1000 * self.length_km / self.radius_km

    @property
    def to_common_volume_km(self) -> tuple[Array, Array]:
        """Distances from the transmitter and the receiver to the common volume (3.9.1)."""
        tx_slope, rx_slope = (
            np.tan(0.001 * (np.maximum(end.horizon.elevation_mrad, 0) + self.arc_mrad / 2))
            for end in (self.tx, self.rx)
        )
        rise = self.length_km * rx_slope - 0.001 * (self.tx.altitude_m - self.rx.altitude_m)
        from_tx = np.clip(rise / (tx_slope + rx_slope), 0, self.length_km)
        return from_tx, self.length_km - from_tx


def compute_geometry(profiles: Profiles, radio: Radio, median_gradient: Numbers) -> Geometry:
    distance, height, length = profiles.distance_km, profiles.height_m, profiles.length_km
    radius = compute_effective_radius_km(compute_curvature(median_gradient))
    grounds = height[:, :1], height[:, -1:]
    altitudes = grounds[0] + radio.tx_height_m, grounds[1] + radio.rx_height_m
    obstruction = compute_obstruction_m(distance, height, *altitudes)
    line_of_sight, horizons = _find_horizons(profiles, altitudes, obstruction, radius)

    fitted = _fit_surface_m(profiles)
    ducting_surface = [np.minimum(*pair) for pair in zip(fitted, grounds, strict=True)]  # (3.8.4)
    lowered = _lower_surface_m(profiles, fitted, obstruction)

    span = np.diff((distance[:, 1:] + distance[:, :-1]) / 2, prepend=0, append=length)
    sea = profiles.zone == Zone.SEA
    tx, rx = (
        Terminal(
            ground_m=grounds[end],
            altitude_m=altitudes[end],
            horizon=horizons[end],
            horizon_ground_m=np.take_along_axis(height, horizons[end].point_index, 1),
            ducting_height_m=altitudes[end] - ducting_surface[end],  # (3.8.6)
            diffraction_height_m=altitudes[end] - np.minimum(lowered[end], grounds[end]),
            to_sea_km=_sum_weighted(
                span[:, ::direction], np.logical_and.accumulate(~sea[:, ::direction], axis=1)
            ),
        )
        for end, direction in enumerate((1, -1))
    )
    points = distance.shape[1]
    return Geometry(
        length_km=length,
        radius_km=radius,
        mid_lat=profiles.compute_position(length / 2)[0],
        mid_ground_m=height[:, [(points - 1) // 2, points // 2]].mean(1, keepdims=True),  # (3.2.2)
        line_of_sight=line_of_sight,
        roughness_m=_compute_roughness_m(profiles, ducting_surface, horizons),
        sea_fraction=_sum_weighted(span, sea) / length,
        longest_land_km=_measure_longest_run(span, ~sea),
        longest_inland_km=_measure_longest_run(span, profiles.zone == Zone.INLAND),
        tx=tx,
        rx=rx,
    )


def compute_obstruction_m(distance_km: Array, height_m: Numbers, tx_m: Array, rx_m: Array) -> Array:
    """Return the inner points' heights above the direct ray, on a flat Earth (3.8.8d)."""
    return (height_m - tx_m - (rx_m - tx_m) / distance_km[:, -1:] * distance_km)[:, 1:-1]


def _find_horizons(
    profiles: Profiles, altitudes: tuple[Array, Array], obstruction: Array, radius: Numbers
) -> tuple[NDArray[np.bool_], tuple[Horizon, Horizon]]:
    """Apply section 3.7. In line of sight, both horizons are the point of maximum `nu`."""
    length, height = profiles.length_km, profiles.height_m[:, 1:-1]
    from_tx = profiles.distance_km[:, 1:-1]
    from_rx = length - from_tx
    tx_angle, tx_point = _find_last_maximum(
        (height - altitudes[0]) / from_tx - 500 * from_tx / radius
    )
    rx_angle, rx_point = _find_last_maximum(
        (height - altitudes[1]) / from_rx - 500 * from_rx / radius
    )
    direct_angle = (altitudes[1] - altitudes[0]) / length - 500 * length / radius  # (3.7.2)
    clear = tx_angle < direct_angle

    product = from_tx * from_rx
    _, principal = _find_last_maximum(
        (obstruction + 500 * product / radius) / np.sqrt(product)
    )  # (3.7.3)
    tx_point, rx_point = np.where(clear, principal, tx_point), np.where(clear, principal, rx_point)
    tx_angle = np.where(clear, direct_angle, tx_angle)
    rx_angle = np.where(clear, -direct_angle - 1000 * length / radius, rx_angle)  # (3.7.5)
    return clear, (
        Horizon(tx_angle, np.take_along_axis(from_tx, tx_point, 1), tx_point + 1),
        Horizon(rx_angle, np.take_along_axis(from_rx, rx_point, 1), rx_point + 1),
    )


def _find_last_maximum(values: Array) -> tuple[Array, NDArray[np.intp]]:
    point = values.shape[1] - 1 - values[:, ::-1].argmax(1, keepdims=True)
    return np.take_along_axis(values, point, 1), point


def _fit_surface_m(profiles: Profiles) -> tuple[Array, Array]:
    """Return the least-squares terrain line's height at each terminal (3.8.1 to 3.8.3)."""
    near, far = profiles.distance_km[:, :-1], profiles.distance_km[:, 1:]
    near_m, far_m = profiles.height_m[:, :-1], profiles.height_m[:, 1:]
    area = _sum_weighted(far - near, far_m + near_m)
    first_moment = _sum_weighted(far - near, far_m * (2 * far + near) + near_m * (far + 2 * near))
    length = profiles.length_km
    return (2 * area * length - first_moment) / length**2, (
        first_moment - area * length
    ) / length**2


def _lower_surface_m(
    profiles: Profiles, fitted: tuple[Array, Array], obstruction: Array
) -> tuple[Array, Array]:
    """Lower the fitted surface by the highest obstruction between the terminals (3.8.8, 3.8.9)."""
    from_tx = profiles.distance_km[:, 1:-1]
    highest = np.maximum(obstruction.max(1, keepdims=True), 0)
    tx_slope = (obstruction / from_tx).max(1, keepdims=True)
    rx_slope = (obstruction / (profiles.length_km - from_tx)).max(1, keepdims=True)
    drop = highest / np.where(highest > 0, tx_slope + rx_slope, 1)
    return fitted[0] - drop * tx_slope, fitted[1] - drop * rx_slope


def _compute_roughness_m(
    profiles: Profiles, surface: list[Array], horizons: tuple[Horizon, Horizon]
) -> Array:
    """Return the maximum height above the smooth surface between the two horizons (3.8.7)."""
    slope = (surface[1] - surface[0]) / profiles.length_km
    above = profiles.height_m - surface[0] - slope * profiles.distance_km
    point = np.arange(above.shape[1])
    ends = horizons[0].point_index, horizons[1].point_index
    between = (point >= np.minimum(*ends)) & (point <= np.maximum(*ends))
    return above.max(1, keepdims=True, where=between, initial=-np.inf)


def _sum_weighted(span_km: Array, weight: Numbers) -> Array:
    return (span_km * weight).sum(1, keepdims=True)


def _measure_longest_run(span_km: Array, inside: NDArray[np.bool_]) -> Array:
    covered = np.cumsum(span_km * inside, axis=1)
    before_run = np.maximum.accumulate(np.where(inside, 0, covered), axis=1)
    return (covered - before_run).max(1, keepdims=True)
