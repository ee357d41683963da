"""An on-disk cache of hourly features, so that training needs memory for one batch only."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from seaken.errors import SeakenError

Values = NDArray[np.float32]

_QUANTIZATION_STEPS = 65535


class FeatureCache:
    """Blocks of (hour, feature, cell) in an anonymous temporary file.

    As in ERA5, values are quantized to 16 bits between each hour's minimum and maximum.
    """

    def __init__(self, blocks: Iterable[tuple[NDArray[np.datetime64], Values]]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        hours, lows, highs = [], [], []
        self._digest = xxhash.xxh3_128()
        for block_hours, block in blocks:
            low, high = block.min(2, keepdims=True), block.max(2, keepdims=True)
            packed = (block - low) * (_QUANTIZATION_STEPS / np.maximum(high - low, 1e-30)) + 0.5
            self._write_block(packed.astype(np.uint16).transpose(0, 2, 1))
            self._shape = block.shape[2], block.shape[1]
            hours.append(block_hours)
            lows.append(low[..., 0])
            highs.append(high[..., 0])
        self.hours = np.concatenate(hours)
        self._low, self._high = np.concatenate(lows), np.concatenate(highs)

    def get_fingerprint(self) -> list[np.ndarray]:
        """Return small arrays that differ whenever the cached values do."""
        return [np.frombuffer(self._digest.digest(), np.uint8), self._low, self._high]

    def get_extremes(self, hours: NDArray[np.datetime64]) -> tuple[Values, Values]:
        """Return each feature's minimum and maximum over `hours`."""
        rows = np.searchsorted(self.hours, hours)
        return self._low[rows].min(0), self._high[rows].max(0)

    def read_hour(self, hour: np.datetime64, cells: NDArray[np.integer] | None = None) -> Values:
        """Return one hour as (cell, feature), for `cells` or by default all cells."""
        row = int(np.searchsorted(self.hours, hour))
        count, features = self._shape
        first, stop = (0, count) if cells is None else (int(cells.min()), int(cells.max()) + 1)
        packed = np.empty((stop - first, features), np.uint16)
        self._file.seek((row * count + first) * features * packed.itemsize)
        self._file.readinto(packed.data)
        values = (packed if cells is None else packed[cells - first]).astype(np.float32)
        values *= (self._high[row] - self._low[row]) / _QUANTIZATION_STEPS
        values += self._low[row]
        return values

    def _write_block(self, packed: NDArray[np.uint16]) -> None:
        self._digest.update((packed := np.ascontiguousarray(packed)).data)
        try:
            packed.tofile(self._file)
        except OSError as error:
            raise SeakenError(
                f"{tempfile.gettempdir()} has no space for the training features. "
                "Set TMPDIR to a directory with more free space"
            ) from error


class LazyBatches(Sequence[Any]):
    """Consecutive slices of `size` items, each converted to a batch on access."""

    def __init__(self, items: Any, size: int, build_batch: Callable[[Any], Any]) -> None:
        self._items, self._size, self._build_batch = items, size, build_batch

    def __len__(self) -> int:
        return -(-len(self._items) // self._size)

    def __getitem__(self, index: Any) -> Any:
        first = range(0, len(self._items), self._size)[index]
        if isinstance(first, range):
            return [self[start // self._size] for start in first]
        return self._build_batch(self._items[first : first + self._size])
