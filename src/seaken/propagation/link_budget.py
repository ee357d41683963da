"""The link budget from a Class A transponder to the station."""

import numpy as np
from numpy.typing import NDArray

from seaken.geo.antenna import compute_gain_dbi
from seaken.geo.geodesy import Numbers
from seaken.geo.station import Station

AIS_FREQUENCY_MHZ = 162.0
CLASS_A_POWER_W = 12.5
CLASS_A_POWER_DBM = float(10 * np.log10(CLASS_A_POWER_W * 1000))


def compute_max_loss_db(station: Station, bearing_deg: Numbers) -> NDArray[np.float64]:
    """Return the maximum basic transmission loss at which a ship on `bearing_deg` is received.

    L = transmit power + ship gain + station gain - cable loss - sensitivity
    """
    gains = station.ship_gain_dbi + compute_gain_dbi(station, bearing_deg) - station.cable_loss_db
    return CLASS_A_POWER_DBM + gains - station.sensitivity_dbm


def compute_radio_horizon_km(station: Station) -> float:
    """Return the line-of-sight range over sea for a 4/3 Earth: 4.12 (sqrt(h1) + sqrt(h2))."""
    return 4.12 * float(np.sqrt(station.antenna_height_m) + np.sqrt(station.ship_antenna_height_m))
