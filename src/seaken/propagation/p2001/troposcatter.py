"""Sub-model 3: scatter from the troposphere (Attachment E)."""

import numpy as np

from seaken.geo.geodesy import Numbers
from seaken.propagation.p2001.inputs import Array, ClimateZone

# Table E.1, by climate zone. Zone 0 is the open sea.
METEOROLOGY_DB = np.array([116.0, 129.6, 119.73, 109.3, 128.5, 119.73, 123.2])
STRUCTURE_PER_KM = np.array([0.27, 0.33, 0.27, 0.32, 0.27, 0.27, 0.27])


def compute_troposcatter_db(
    frequency_ghz: float,
    length_km: Numbers,
    angle_mrad: Numbers,
    radius_km: Numbers,
    zone: ClimateZone,
    gains_dbi: Numbers,
    percent: Array,
) -> Array:
    """Return the basic transmission loss not exceeded for `percent` of time (E.16).

    `angle_mrad` is the scatter angle (E.1), and `gains_dbi` the sum of both antennas' gains.
    """
    f, structure = frequency_ghz, STRUCTURE_PER_KM[zone]
    above_chord_km = 0.25e-3 * angle_mrad * length_km  # (E.3)
    above_ground_km = 0.125e-6 * angle_mrad**2 * radius_km  # (E.4)
    height = 20 * np.log10(5 + structure * above_chord_km) + 4.34 * structure * above_ground_km

    angle = np.maximum(angle_mrad, 1e-6)
    distance = np.maximum(
        10 * np.log10(length_km) + 30 * np.log10(angle) + height,
        20 * np.log10(length_km) + 0.573 * angle + 20,
    )  # (E.13)
    frequency = 25 * np.log10(f) - 2.5 * np.log10(0.5 * f) ** 2  # (E.14)
    coupling = 0.07 * np.exp(0.055 * gains_dbi)  # (E.15)

    nearer_tail = np.minimum(percent, 100 - percent)
    spread = 1.26 * np.sign(percent - 50) * np.log10(50 / nearer_tail) ** 0.63  # (E.11)
    level = _compute_y90_db(f, zone, above_ground_km, 0.001 * angle_mrad * radius_km)
    return METEOROLOGY_DB[zone] + frequency + distance + coupling - spread * level


def _compute_y90_db(f: float, zone: ClimateZone, height_km: Numbers, arc_km: Numbers) -> Array:
    """Return the level exceeded for 90% of time, relative to the median (E.6 to E.10)."""

    def evaluate_cubic(near_db: float, far_km: float, far_db: float, *coefficients: float) -> Array:
        return np.select(
            [arc_km < 100, arc_km >= far_km], [near_db, far_db], np.polyval(coefficients, arc_km)
        )

    decay = np.exp(-0.137 * height_km)
    e6 = -2.2 - (8.1 - 0.23 * f) * decay
    e7 = -9.5 - 3 * decay
    e8 = evaluate_cubic(-8.2, 1000, -3.4, 1.006e-8, -2.569e-5, 0.02242, -10.2)
    e9 = evaluate_cubic(-10.845, 465, -8.4, -4.5e-7, 4.45e-4, -0.122, -2.645)
    e10 = evaluate_cubic(-11.5, 550, -4.0, -8.519e-8, 7.444e-5, -4.18e-4, -12.1)
    return np.choose(zone, [e7, e8, e6, e9, e10, e6, e6])
