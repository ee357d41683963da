"""Rebuild `events/misplaced_ports.txt`: the entries of the port list whose position is wrong.

Run `python -m seaken.pipelines.recipes.misplaced_ports > FILE`.
"""

import textwrap
from collections import defaultdict

import numpy as np
import polars as pl

from seaken.events.gazetteer import read_port_list, read_towns
from seaken.geo.coastline import distance_to_land_km
from seaken.geo.geodesy import compute_distance_km

MAX_TOWN_KM, MAX_OFFSHORE_KM = 25.0, 5.0
KNOWN_MISPLACED = ("USBUS", "USGRL")
"""Buras and Great Lakes are listed above New Orleans, and have no namesake in GeoNames."""
HEADER = """\
# UN/LOCODEs that searoute's port list puts in the wrong position. Written by
# pipelines/recipes/misplaced_ports.py, by comparison with GeoNames (CC BY 4.0) and the coastline.
"""


def find_misplaced_ports() -> list[str]:
    """List the minor ports that are far from every town of their name, or far out at sea."""
    namesakes = defaultdict(list)
    for name, country, lat, lon, _ in read_towns().iter_rows():
        namesakes[country, name.casefold()].append((lat, lon))
    ports = read_port_list().filter(~pl.col("is_major"))
    offshore_km = distance_to_land_km(ports["lat"].to_numpy(), ports["lon"].to_numpy())
    misplaced = set(KNOWN_MISPLACED)
    for (name, code, lon, lat, _), km in zip(ports.iter_rows(), offshore_km, strict=True):
        positions = np.array(namesakes[code[:2], name.casefold()])
        is_far = len(positions) and compute_distance_km(lat, lon, *positions.T).min() > MAX_TOWN_KM
        is_terminal = any(word in name.casefold() for word in ("terminal", "field", "offshore"))
        if is_far or (km > MAX_OFFSHORE_KM and not is_terminal):
            misplaced.add(code)
    return sorted(misplaced)


if __name__ == "__main__":
    print(HEADER + textwrap.fill(" ".join(find_misplaced_ports()), 96))
