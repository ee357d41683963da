"""Labels tied to the feature cube, and their split into training, validation and test."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.errors import SeakenError
from seaken.geo.grid import Grid
from seaken.learning.splits import TEST, TRAINING, VALIDATION, split_at_random, split_by_days

if TYPE_CHECKING:
    import xarray as xr

log = logging.getLogger(__name__)

DAY_SPLIT_RATIO_NO_TEST = (5, 1)
DAY_SPLIT_RATIO = (4, 1, 1)
"""Training, validation and test, in blocks of days."""
PAPER_SPLIT_RATIO = (95, 5)
PAPER_TEST_FRACTION = 0.1


@dataclass(frozen=True)
class Examples:
    """Labels as arrays, sorted by hour."""

    hour: NDArray[np.datetime64]
    cell: NDArray[np.int64]
    """The grid's flat index."""
    received: NDArray[np.int8]

    @classmethod
    def from_labels(cls, labels: pl.DataFrame, grid: Grid) -> Self:
        """Convert the table of `read_labels`."""
        hour = labels["hour"].dt.replace_time_zone(None).to_numpy().astype("M8[ns]")
        cell = grid.locate_cells(labels["lat"].to_numpy(), labels["lon"].to_numpy())
        return cls(hour, cell, labels["heard"].to_numpy())

    def __len__(self) -> int:
        return len(self.hour)

    def __getitem__(self, rows: Any) -> Examples:
        return Examples(self.hour[rows], self.cell[rows], self.received[rows])

    @property
    def hours(self) -> NDArray[np.datetime64]:
        """The distinct hours."""
        return self.hour[self._find_hour_starts()]

    def group_by_hour(self) -> Iterator[Examples]:
        starts = self._find_hour_starts()
        for first, stop in zip(starts, [*starts[1:], len(self)], strict=False):
            yield self[first:stop]

    def sample_rows(self, count: int, seed: int = 0) -> Examples:
        """Return at most `count` random examples, in their original order."""
        if count >= len(self):
            return self
        return self[np.sort(np.random.default_rng(seed).choice(len(self), count, replace=False))]

    def to_table(self, grid: Grid) -> pl.DataFrame:
        lat, lon = (centres[self.cell] for centres in grid.get_centres())
        hour = pl.Series(self.hour.astype("M8[us]")).dt.replace_time_zone("UTC")
        return pl.DataFrame({"hour": hour, "lat": lat, "lon": lon, "heard": self.received})

    def _find_hour_starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.r_[len(self) > 0, self.hour[1:] != self.hour[:-1]])


def filter_by_weather(examples: Examples, cube: xr.Dataset) -> Examples:
    """Keep the examples whose hour and cell `cube` covers, and log the number excluded."""
    hours, covered = cube["hour"].values, cube["has_weather"].values.ravel()
    kept = examples[np.isin(examples.hour, hours) & covered[examples.cell]]
    if not len(kept):
        weather_span, label_span = _format_span(hours), _format_span(examples.hour)
        raise SeakenError(f"the weather ({weather_span}) covers none of the labels ({label_span})")
    if len(kept) < len(examples):
        log.warning(f"excluded {len(examples) - len(kept):,} labels that have no weather")
    return kept


def split_examples(
    examples: Examples, recipe: str, seed: int, *, test: bool
) -> tuple[Examples, Examples, Examples]:
    """Return training, validation and test examples. Without `test` the last is empty."""
    if recipe == "paper":
        splits = _assign_paper_splits(examples.hour, seed, test)
    else:
        ratio = DAY_SPLIT_RATIO if test else DAY_SPLIT_RATIO_NO_TEST
        splits = split_by_days(examples.hour, ratio, seed)
    return examples[splits == TRAINING], examples[splits == VALIDATION], examples[splits == TEST]


def _assign_paper_splits(hour: NDArray[np.datetime64], seed: int, test: bool) -> NDArray[np.int64]:
    """Assign every tenth hour to the test split, and split the rest 95:5 at random."""
    hours, index = np.unique(hour, return_inverse=True)
    if len(hours) < 3:
        raise SeakenError(f"the paper's split needs at least 3 hours, and this has {len(hours)}")
    is_test = np.zeros(len(hours), bool)
    if test:
        count = max(1, round(PAPER_TEST_FRACTION * len(hours)))
        is_test[((np.arange(count) + 0.5) * len(hours) / count).astype(int)] = True
    splits = np.full(len(hours), TEST)
    splits[~is_test] = split_at_random(np.zeros((~is_test).sum()), PAPER_SPLIT_RATIO, seed)
    return splits[index]


def _format_span(hours: NDArray[np.datetime64]) -> str:
    return " to ".join(np.datetime_as_string(hours[[0, -1]], "m"))
