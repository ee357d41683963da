"""Sub-model 1's diffraction: Bullington's edge, corrected by the smooth Earth (Attachment A)."""

from typing import NamedTuple

import numpy as np

from seaken.propagation.p2001.atmosphere import compute_effective_radius_km
from seaken.propagation.p2001.basic_losses import compute_knife_edge_db
from seaken.propagation.p2001.geometry import Geometry, compute_obstruction_m
from seaken.propagation.p2001.inputs import Array, Profiles, Radio
from seaken.propagation.p2001.spherical_earth import compute_spherical_earth_db


class Diffraction(NamedTuple):
    """Losses over free space, in dB."""

    actual_edge: Array
    smooth_edge: Array
    spherical_earth: Array

    @property
    def total(self) -> Array:
        return self.actual_edge + np.maximum(self.spherical_earth - self.smooth_edge, 0)  # (A.1.1)


class Edges(NamedTuple):
    """The inner points of each profile: their distances, and slopes on a flat Earth."""

    from_tx_km: Array
    from_rx_km: Array
    tx_slope: Array
    rx_slope: Array


def build_edges(profiles: Profiles, path: Geometry) -> tuple[Edges, Edges]:
    """Return the actual and the smooth profile, whatever the time percentage."""
    distance = profiles.distance_km
    from_tx = np.ascontiguousarray(distance[:, 1:-1])
    from_rx = profiles.length_km - from_tx
    actual, smooth = (
        Edges(from_tx, from_rx, obstruction / from_tx, obstruction / from_rx)
        for obstruction in (
            compute_obstruction_m(
                distance, profiles.height_m, path.tx.altitude_m, path.rx.altitude_m
            ),
            compute_obstruction_m(
                distance, 0.0, path.tx.diffraction_height_m, path.rx.diffraction_height_m
            ),
        )
    )
    return actual, smooth


def compute_diffraction(
    edges: tuple[Edges, Edges], path: Geometry, radio: Radio, curvature: Array
) -> Diffraction:
    """Return the losses for each path (rows) and effective Earth curvature (columns)."""
    length, radius = path.length_km, compute_effective_radius_km(curvature)
    heights = path.tx.diffraction_height_m, path.rx.diffraction_height_m
    return Diffraction(
        _compute_bullington_db(radio, length, edges[0], curvature),
        _compute_bullington_db(radio, length, edges[1], 1 / radius),
        compute_spherical_earth_db(radio, length, *heights, radius, path.sea_fraction),
    )


def _compute_bullington_db(radio: Radio, length: Array, edges: Edges, curvature: Array) -> Array:
    """Return the Bullington loss (A.4, A.5).

    Slopes are relative to the line between the antennas. An edge at slopes a and b from the two
    terminals then has nu^2 = 0.002 d a b / wavelength, which is both (A.4.3) and (A.4.7).
    """
    slopes = np.empty((len(length), curvature.shape[1]))
    at_tx, at_rx = np.empty((2, *edges.tx_slope.shape))
    for column, bulge in enumerate(500 * curvature.T[:, :, None]):
        np.add(edges.tx_slope, np.multiply(bulge, edges.from_rx_km, out=at_tx), out=at_tx)
        np.add(edges.rx_slope, np.multiply(bulge, edges.from_tx_km, out=at_rx), out=at_rx)
        max_slope = at_tx.max(1)
        slopes[:, column] = max_slope * at_rx.max(1)
        clear = max_slope < 0
        slopes[clear, column] = -(at_tx[clear] * at_rx[clear]).min(1)

    nu = np.sign(slopes) * np.sqrt(0.002 * length * np.abs(slopes) / radio.wavelength_m)
    edge = compute_knife_edge_db(nu)
    return edge + (1 - np.exp(-edge / 6)) * (10 + 0.02 * length)  # (A.4.9)
