"""The duct climates that a simulated world can have."""

from typing import NamedTuple

from seaken.errors import SeakenError


class LayerClimate(NamedTuple):
    """Medians of one inversion. Its strength is the logistic function of `bias` + forcing."""

    bias: float
    base_m: float
    thickness_m: float


class DuctClimate(NamedTuple):
    sea_k: float
    humidity: float
    marine: LayerClimate
    """The advection inversion: a warm, dry air mass over the sea."""
    subsidence: LayerClimate
    """The subsidence inversion under high pressure."""


CLIMATES = {
    "mediterranean": DuctClimate(
        296.0, 0.74, LayerClimate(-1.9, 60.0, 110.0), LayerClimate(-1.9, 700.0, 90.0)
    ),
    "temperate": DuctClimate(
        288.0, 0.80, LayerClimate(-3.0, 40.0, 90.0), LayerClimate(-2.4, 800.0, 80.0)
    ),
    "upwelling": DuctClimate(
        291.0, 0.84, LayerClimate(-3.0, 80.0, 90.0), LayerClimate(0.0, 450.0, 110.0)
    ),
    "desert": DuctClimate(
        301.0, 0.72, LayerClimate(-0.9, 80.0, 150.0), LayerClimate(-2.6, 1100.0, 120.0)
    ),
}


def get_duct_climate(name: str) -> DuctClimate:
    if name not in CLIMATES:
        raise SeakenError(f"unknown duct climate {name!r}. Choose from: {', '.join(CLIMATES)}")
    return CLIMATES[name]
