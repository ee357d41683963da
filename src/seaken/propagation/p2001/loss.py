"""The four sub-models and their combination (sections 4 and 5)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001 import atmosphere, fading, gases
from seaken.propagation.p2001.basic_losses import combine_losses_db, compute_free_space_db
from seaken.propagation.p2001.diffraction import (
    Diffraction,
    Edges,
    build_edges,
    compute_diffraction,
)
from seaken.propagation.p2001.ducting import compute_ducting_db
from seaken.propagation.p2001.geometry import Geometry, compute_geometry
from seaken.propagation.p2001.inputs import Array, MapValues, Profiles, Radio
from seaken.propagation.p2001.sporadic_e import compute_sporadic_e_db
from seaken.propagation.p2001.troposcatter import compute_troposcatter_db

MAX_LOG_ODDS = float(np.log(99_999))
"""The method is validated from 0.001 to 99.999% of time."""
SEARCH_ROUNDS = 7


class Losses(NamedTuple):
    """Each sub-model's basic transmission loss in dB, shaped (paths, percentages)."""

    surface: Array
    ducting: Array
    troposcatter: Array
    sporadic_e: Array

    @property
    def total(self) -> Array:
        correlated = combine_losses_db(10, self.surface, self.ducting)  # (5.1.1)
        return combine_losses_db(5, correlated, self.troposcatter, self.sporadic_e)  # (5.2.1)


@dataclass(frozen=True)
class Paths:
    """Radio paths, whose ITU-R P.2001-4 losses can be evaluated at any time percentage.

    Args:
        profiles: The terrain of each path.
        radio: Frequency, antenna heights and gains.
        maps: Radio-meteorological parameters.
    """

    profiles: Profiles
    radio: Radio
    maps: MapValues

    @cached_property
    def geometry(self) -> Geometry:
        return compute_geometry(self.profiles, self.radio, self.maps.median_gradient)

    def losses(self, percent: ArrayLike) -> Losses:
        """Compute the losses not exceeded for `percent` of an average year.

        Args:
            percent: 0 to 100; a scalar, a sequence for all paths, or one row per path.

        Returns:
            Each sub-model's loss and their `total`, in dB, shaped (paths, percentages).
        """
        path, f, maps = self.geometry, self.radio.frequency_ghz, self.maps
        percent = np.atleast_2d(atmosphere.limit_percent(percent))
        absorption = gases.compute_surface_absorption_db(path, f, maps)
        activity = fading.compute_zero_fade_percent(path, f, maps.gradient_65m)
        surface_fade = fading.compute_surface_fade_db(activity, maps.rain_percent, percent)
        both_legs = (2 + 0.018 * path.length_km) / (1 + 0.018 * path.length_km)  # (4.3.6)
        scatter_fade = both_legs * fading.compute_scatter_fade_db(maps.rain_percent, percent)
        scatter = self.compute_scatter_db(percent) + scatter_fade
        diffraction = self.compute_diffraction(percent).total
        return Losses(
            self.free_space_db + diffraction + surface_fade + absorption,
            compute_ducting_db(path, f, percent) + absorption,
            scatter + gases.compute_scatter_absorption_db(path, f, maps),
            compute_sporadic_e_db(path, f, maps, percent),
        )  # (4.1.4, 4.2.1, 4.3.8, 4.4.1)

    def share_of_time(self, max_loss_db: Numbers) -> Array:
        """Invert `losses`, by bisection of the time percentage's log odds, then interpolation.

        Args:
            max_loss_db: The link budget; a scalar or shaped (paths, 1).

        Returns:
            For each path, the fraction of a year (0 to 1) with a loss of at most `max_loss_db`.
        """
        nodes = np.linspace(-MAX_LOG_ODDS, MAX_LOG_ODDS, 2**SEARCH_ROUNDS - 1)
        count = np.zeros(self.profiles.length_km.shape, np.intp)  # of nodes within the budget
        slack_db, excess_db = np.ones((2, *count.shape))
        for step in 2 ** np.arange(SEARCH_ROUNDS)[::-1]:
            loss_db = self.losses(100 * _to_probability(nodes[count + step - 1])).total
            is_within = loss_db <= max_loss_db
            slack_db = np.where(is_within, max_loss_db - loss_db, slack_db)
            excess_db = np.where(is_within, excess_db, loss_db - max_loss_db)
            count += step * is_within
        log_odds = nodes[count - 1] + (nodes[1] - nodes[0]) * slack_db / (slack_db + excess_db)
        never, always = count == 0, count == len(nodes)
        return np.where(never | always, always, _to_probability(log_odds))[:, 0]

    @property
    def free_space_db(self) -> Array:
        path = self.geometry
        slant_km = np.hypot(path.length_km, (path.tx.altitude_m - path.rx.altitude_m) / 1000)
        return compute_free_space_db(self.radio.frequency_ghz, slant_km)

    @property
    def scatter_angle_mrad(self) -> Array:
        """(E.1)"""
        path = self.geometry
        return path.arc_mrad + path.tx.horizon.elevation_mrad + path.rx.horizon.elevation_mrad

    def compute_diffraction(self, percent: Array) -> Diffraction:
        curvature = atmosphere.compute_curvature(atmosphere.compute_gradient(self.maps, percent))
        return compute_diffraction(self._edges, self.geometry, self.radio, curvature)

    @cached_property
    def _edges(self) -> tuple[Edges, Edges]:
        return build_edges(self.profiles, self.geometry)

    def compute_scatter_db(self, percent: Array) -> Array:
        """Return the troposcatter loss, limited below by the free-space loss (E.17)."""
        loss = compute_troposcatter_db(
            self.radio.frequency_ghz,
            self.geometry.length_km,
            self.scatter_angle_mrad,
            self.geometry.radius_km,
            self.maps.troposcatter_zone,
            self.radio.tx_gain_dbi + self.radio.rx_gain_dbi,
            percent,
        )
        return np.maximum(loss, self.free_space_db)


def _to_probability(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds))
