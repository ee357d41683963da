"""The `[climate]` table of a station file: the values of ITU-R P.2001's digital maps."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class Climate(BaseModel):
    """Radio-meteorological parameters. The defaults are typical of a temperate coast.

    Gradients are in N-units/km; slopes are their change per decade of time percentage.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    median_gradient: float = Field(default=-40.0, gt=-157, le=0, description="in the lowest 1 km")
    super_refractive_slope: float = Field(default=18.0, ge=0, le=200)
    sub_refractive_slope: float = Field(default=9.0, ge=0, le=200)
    gradient_65m: float = Field(
        default=-300.0, ge=-2000, le=0, description="exceeded for 1% of time"
    )
    troposcatter_zone: int = Field(default=6, ge=0, le=6, description="0 is the open sea")
    rain_percent: float = Field(default=5.0, ge=0, lt=100, description="percent of time with rain")
    maps: Path | None = Field(
        default=None, description="directory of ITU's maps, used for unset keys"
    )
