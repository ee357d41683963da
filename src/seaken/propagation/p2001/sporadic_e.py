"""Sub-model 4: one or two reflections from the sporadic E layer (Attachment G)."""

from collections.abc import Sequence

import numpy as np

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.basic_losses import (
    combine_losses_db,
    compute_free_space_db,
    compute_knife_edge_db,
)
from seaken.propagation.p2001.geometry import Geometry, Horizon
from seaken.propagation.p2001.inputs import Array, MapValues

LAYER_HEIGHT_KM = 120.0
MAPPED_DECADES = np.log10([0.1, 1.0, 10.0, 50.0])


def compute_sporadic_e_db(
    path: Geometry, frequency_ghz: float, maps: MapValues, percent: Array
) -> Array:
    """Return the basic transmission loss not exceeded for `percent` of time (G.4.1)."""
    at_mid = interpolate_foes_mhz(maps.foes_mid_mhz, percent)
    at_quarters = [interpolate_foes_mhz(foes, percent) for foes in maps.foes_quarters_mhz]
    weaker = np.minimum.reduce(at_quarters)
    one = compute_hop_loss_db(1, path, frequency_ghz, at_mid)
    two = compute_hop_loss_db(2, path, frequency_ghz, weaker)
    return np.where(np.abs(one - two) > 20, np.minimum(one, two), combine_losses_db(10, one, two))


def interpolate_foes_mhz(mapped_mhz: Sequence[Numbers], percent: Array) -> Array:
    """Interpolate the critical frequency linearly in log time between four map values (G.1.1)."""
    decades = np.log10(percent)
    segment = np.searchsorted(MAPPED_DECADES[1:-1], decades)
    fraction = (decades - MAPPED_DECADES[segment]) / np.diff(MAPPED_DECADES)[segment]
    choices = [np.asarray(values) for values in mapped_mhz]
    before, after = np.choose(segment, choices), np.choose(segment + 1, choices)
    return before + (after - before) * fraction


def compute_hop_loss_db(hops: int, path: Geometry, f: float, critical_mhz: Array) -> Array:
    """Return the loss for one hop (G.2), or for two hops of half the length (G.3)."""
    hop_km, radius = path.length_km / hops, path.radius_km
    steepness = 40 / (1 + hop_km / 130 + (hop_km / 250) ** 2) + 0.2 * (hop_km / 2600) ** 2
    ionosphere = steepness * (1000 * f / critical_mhz) ** 2 + np.exp(
        (path.length_km - (1660, 3220)[hops - 1]) / (280 * hops)
    )  # (G.2.1, G.3.1)

    arc = hop_km / (2 * radius)
    across, up = radius * np.sin(arc), LAYER_HEIGHT_KM + radius * (1 - np.cos(arc))
    slant_km = 2 * hops * np.hypot(across, up)  # (G.2.2)
    take_off = np.pi / 2 - np.arctan(across / up) - arc  # (G.2.4)
    screening = sum(_compute_screening_db(end.horizon, take_off, f) for end in (path.tx, path.rx))
    return compute_free_space_db(f, slant_km) + ionosphere + screening  # (G.2.8)


def _compute_screening_db(horizon: Horizon, take_off: Array, f: float) -> Array:
    """Return the diffraction loss over a terminal's horizon (G.2.5 to G.2.7)."""
    elevation = 0.001 * horizon.elevation_mrad
    angle = elevation - take_off
    excess = 1000 * f * horizon.distance_km * (1 - np.cos(angle)) / np.abs(np.cos(elevation))
    return compute_knife_edge_db(np.copysign(3.651 * np.sqrt(excess), angle))
