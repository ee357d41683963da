"""Synthetic ships."""

import itertools
from typing import NamedTuple

import numpy as np
import polars as pl


class ShipKind(NamedTuple):
    fraction: float
    ship_type: int
    length_m: float
    speed_kn: float
    moored_h: float
    anchor_probability: float
    """The fraction of port calls that begin at the anchorage."""


KINDS = (
    ShipKind(0.42, 70, 160, 13.5, 9, 0.3),  # cargo
    ShipKind(0.22, 80, 170, 12.5, 12, 0.5),  # tanker
    ShipKind(0.16, 60, 180, 19.0, 4, 0.05),  # passenger
    ShipKind(0.06, 52, 30, 9.5, 10, 0.1),  # tug
    ShipKind(0.08, 37, 50, 12.0, 14, 0.6),  # large yacht
    ShipKind(0.06, 36, 14, 6.5, 20, 0.6),  # sailing boat, Class B
)
SAILING = 36
FLAGS = (209, 215, 227, 229, 247, 255, 256, 305, 353, 538, 636)
FIRST_WORDS = "AMBER AZURE BOLD CORAL DAWN GOLDEN IVORY JADE LUNAR NOBLE POLAR SILVER SWIFT"
LAST_WORDS = "ARROW BREEZE COMET CREST EGRET HERON MARLIN PEARL PETREL SPIRIT TERN TIDE"


def make_fleet(count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Create ships with distinct identities: the columns of `VESSELS` and of `ShipKind`."""
    rows = rng.choice(len(KINDS), count, p=[kind.fraction for kind in KINDS])
    kinds = pl.DataFrame(KINDS, orient="row", schema=list(ShipKind._fields), strict=False)[rows]
    pairs = itertools.product(FIRST_WORDS.split(), LAST_WORDS.split())
    names = rng.permutation([" ".join(pair) for pair in pairs])
    serial = rng.choice(900_000, count, replace=False) + 100_000
    check_digit = sum(serial // 10**digit % 10 * (digit + 2) for digit in range(6)) % 10
    length = np.round(kinds["length_m"].to_numpy() * rng.lognormal(0, 0.25, count))
    return kinds.drop("fraction").with_columns(
        mmsi=rng.choice(FLAGS, count) * 1_000_000 + serial,
        name=pl.Series([f"{names[i % len(names)]} {i // len(names) + 1}" for i in range(count)]),
        imo=10 * serial + check_digit,
        call_sign=pl.Series([f"SK{number:05X}" for number in serial]),
        length_m=length,
        width_m=np.round(2 + length / 7),
        draught_m=np.round(1.5 + length / 22, 1),
        speed_kn=pl.col("speed_kn") * rng.lognormal(0, 0.12, count),
        transceiver=pl.when(ship_type=SAILING).then(pl.lit("B")).otherwise(pl.lit("A")),
    )
