"""A first pass over all partitions, to find each vessel's neighbors before it is classified."""

import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl

from seaken.behavior.context.neighbors import (
    HOURLY_POSITIONS,
    compute_hourly_positions,
    find_neighbors,
)
from seaken.pipelines.execution import mmsi_partitioning
from seaken.tracks.clean import Tracks


class BufferedTracks(NamedTuple):
    partitions: Iterator[Tracks]
    neighbors: pl.DataFrame
    """The `neighbors` argument of `classify_tracks`."""


@contextmanager
def buffer_tracks(partitions: Iterable[Tracks], vessels: pl.DataFrame) -> Iterator[BufferedTracks]:
    """Consume `partitions`, and yield them again with the neighbors among all of their vessels.

    Rows beyond `MEMORY_ROWS` are spilled to an anonymous temporary file.
    """
    positions, row_count = [HOURLY_POSITIONS.to_frame()], 0
    buffered: deque[Tracks | None] = deque()
    with tempfile.TemporaryFile(prefix="seaken-") as spill_file:
        for tracks in partitions:
            positions.append(compute_hourly_positions(tracks.reports))
            row_count += len(tracks.reports) + len(tracks.excluded)
            is_spilled = row_count > mmsi_partitioning.MEMORY_ROWS
            buffered.append(None if is_spilled else tracks)
            if is_spilled:
                pickle.dump(tracks, spill_file)
        spill_file.seek(0)
        replayed = (buffered.popleft() or pickle.load(spill_file) for _ in range(len(buffered)))
        neighbors = find_neighbors(pl.concat(positions), vessels)
        positions.clear()
        yield BufferedTracks(replayed, neighbors)
