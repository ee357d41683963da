"""The interface of all reception models."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.geo.station import Station

if TYPE_CHECKING:
    import xarray as xr

    from seaken.environment.terrain import Terrain

type Maps = NDArray[np.floating]
"""Probability of receiving a Class A vessel, shaped (hours, *station.grid.shape)."""


@runtime_checkable
class ReceptionModel(Protocol):
    @property
    def name(self) -> str:
        """The model's name on the command line."""

    @property
    def uses_weather(self) -> bool:
        """If false, `predict` receives no cube, and its single map applies to every hour."""

    def predict(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None
    ) -> Iterator[Maps]:
        """Yield maps for every hour of the lazy feature `cube`, in order, in blocks of hours.

        If `cube` is None, yield one map for a standard atmosphere, or raise if weather is required.
        """


@runtime_checkable
class RecentReportModel(Protocol):
    """A model that can use the station's recent reports."""

    def with_recent(self, station: Station, reports: pl.DataFrame) -> ReceptionModel:
        """Return a model that conditions each predicted hour on the `reports` before that hour.

        `reports` are the plausible, direct Class A reports that `station` received. Without a
        cube, the returned model predicts the hour after the last of them.
        """


@runtime_checkable
class MessageRateModel(Protocol):
    """A model that also gives the fraction of a typical ship's transmissions that arrive."""

    def predict_with_rates(
        self, station: Station, terrain: Terrain, cube: xr.Dataset | None
    ) -> Iterator[tuple[Maps, Maps]]:
        """Yield the blocks of `predict`, each with the message rates in the same shape."""


def get_hour_after(reports: pl.DataFrame) -> datetime:
    """Return the start of the first whole hour after the last of `reports`."""
    return reports.select(pl.max("time").dt.truncate("1h") + pl.duration(hours=1)).item()
