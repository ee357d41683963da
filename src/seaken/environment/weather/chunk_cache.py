"""A cache of decompressed chunks, backed by temporary files.

The Climate Data Store compresses up to a month as one chunk. Decompressing it for each day would
cost 30 times the work, and keeping it in memory for every variable would take 0.5 GB.
"""

import io
import math
import os
import tempfile
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import Values

_IN_MEMORY_BYTES = 1 << 20
_MAX_CHUNKS = 128
_MAX_BYTES = 1 << 30


class _Chunk(NamedTuple):
    file: IO[bytes]
    shape: tuple[int, ...]


class ChunkCache:
    """An LRU cache of arrays. Those larger than `_IN_MEMORY_BYTES` go to temporary files."""

    def __init__(self) -> None:
        self._chunks: OrderedDict[Hashable, _Chunk] = OrderedDict()
        self._owner_pid = os.getpid()

    def get_rows(self, key: Hashable, load: Callable[[], Values], rows: NDArray[np.intp]) -> Values:
        """Return `rows` of the array cached under `key`, calling `load` on a cache miss."""
        if self._owner_pid != os.getpid():  # a forked worker must not seek in its parent's files
            self._chunks, self._owner_pid = OrderedDict(), os.getpid()
        if key not in self._chunks:
            self._add_chunk(key, load())
        self._chunks.move_to_end(key)
        file, (_, *row_shape) = self._chunks[key]
        first, row_bytes = int(rows.min()), 4 * math.prod(row_shape)
        file.seek(first * row_bytes)
        data = file.read((int(rows.max()) + 1 - first) * row_bytes)
        return np.frombuffer(data, np.float32).reshape(-1, *row_shape)[rows - first]

    def clear(self) -> None:
        while self._chunks:
            self._chunks.popitem()[1].file.close()

    def _add_chunk(self, key: Hashable, values: Values) -> None:
        max_other_bytes = _MAX_BYTES - values.nbytes
        while self._chunks and (
            len(self._chunks) >= _MAX_CHUNKS or self._count_bytes() > max_other_bytes
        ):
            self._chunks.popitem(last=False)[1].file.close()
        file = io.BytesIO() if values.nbytes <= _IN_MEMORY_BYTES else tempfile.TemporaryFile()  # noqa: SIM115
        file.writelines(np.ascontiguousarray(row, np.float32).data for row in values)
        file.flush()
        self._chunks[key] = _Chunk(file, values.shape)

    def _count_bytes(self) -> int:
        return 4 * sum(math.prod(chunk.shape) for chunk in self._chunks.values())
