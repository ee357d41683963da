"""The base class of models that classify fixed-length windows."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.behavior.model import CLASSES
from seaken.behavior.windows import (
    WINDOW_LENGTH,
    ReportArrays,
    is_first_in_period,
    to_report_arrays,
)
from seaken.learning.model_file import ModelFile

BATCH_WINDOWS = 2048


class _SlidingWindows(NamedTuple):
    rows: np.ndarray
    """Report indices, (windows, `WINDOW_LENGTH`)."""
    nearest: np.ndarray
    """Index of the window centred nearest each report."""


class WindowModel(ABC):
    """A window classifier, applied to tracks with a sliding window."""

    @abstractmethod
    def classify_windows(self, windows: ReportArrays) -> np.ndarray:
        """Return probabilities of shape (windows, `CLASSES`)."""

    @abstractmethod
    def to_file(self) -> ModelFile:
        """Serialize the model."""

    def classify_window_rows(self, reports: ReportArrays, rows: np.ndarray) -> np.ndarray:
        """Classify, in batches, the windows whose indices into `reports` are `rows`."""
        batches = [rows[i : i + BATCH_WINDOWS] for i in range(0, len(rows), BATCH_WINDOWS)]
        probabilities = [self.classify_windows(reports.take_rows(batch)) for batch in batches]
        return np.concatenate([np.empty((0, len(CLASSES)), np.float32), *probabilities])

    def probabilities(self, tracks: pl.DataFrame) -> np.ndarray:
        """Give each report the prediction of the nearest window of one report per minute.

        The result is NaN below 2 kn on a track with fewer than three downsampled reports.
        """
        is_sampled = tracks.select(is_first_in_period()).to_series()
        downsampled = tracks.filter(is_sampled)
        reports = to_report_arrays(downsampled)
        sizes = downsampled["track"].rle().struct["len"].to_numpy().astype(np.int64)
        rows, nearest = _build_sliding_windows(sizes)
        probabilities = self.classify_window_rows(reports, rows)[nearest]
        probabilities[(np.repeat(sizes, sizes) < 3) & (reports.sog < 2)] = np.nan
        return probabilities[np.cumsum(is_sampled.to_numpy()) - 1]


def _build_sliding_windows(sizes: np.ndarray) -> _SlidingWindows:
    """Cover consecutive tracks of `sizes` reports with half-overlapping windows.

    A track shorter than `WINDOW_LENGTH` is padded by reflection.
    """
    first, size = np.repeat(np.cumsum(sizes) - sizes, sizes), np.repeat(sizes, sizes)
    index, stride = np.arange(len(first)) - first, WINDOW_LENGTH // 2
    start = np.clip(index // stride * stride - stride // 2, 0, np.maximum(size - WINDOW_LENGTH, 0))
    starts, first_member, nearest = np.unique(first + start, return_index=True, return_inverse=True)
    last = np.minimum(size[first_member, None], WINDOW_LENGTH) - 1
    offsets = last - np.abs(np.arange(WINDOW_LENGTH) % np.maximum(2 * last, 1) - last)
    return _SlidingWindows(starts[:, None] + offsets, nearest)
