"""All vessels' track samples, spilled to disk when they are many, and read in blocks of time."""

import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from seaken.audit.features.neighbor_traffic import PRESENCE

BLOCK_ROWS = 2_500_000
"""The most samples that stay in memory, and the size of a block without its margins."""
MARGIN_SLOTS = 12
"""A block includes these slots on each side, for the references of its first and last gaps."""


class PresenceTable:
    """Rows of `PRESENCE`. The temporary directory is removed with the object."""

    def __init__(self) -> None:
        self.row_count = 0
        self._frames, self._paths = [PRESENCE.to_frame()], list[Path]()
        self._directory: tempfile.TemporaryDirectory[str] | None = None

    def add_rows(self, presence: pl.DataFrame) -> None:
        self.row_count += presence.height
        self._frames.append(presence)
        if sum(map(len, self._frames)) > BLOCK_ROWS:
            self._directory = self._directory or tempfile.TemporaryDirectory(prefix="seaken-")
            self._paths.append(Path(self._directory.name, f"{len(self._paths)}.parquet"))
            pl.concat(self._frames).sort("slot").write_parquet(self._paths[-1], compression="lz4")
            self._frames = [PRESENCE.to_frame()]

    def scan_rows(self) -> pl.LazyFrame:
        spilled = [pl.scan_parquet(self._paths, glob=False)] if self._paths else []
        return pl.concat([*spilled, pl.concat(self._frames).lazy()])

    def count_rows_by_slot(self) -> pl.DataFrame:
        """Return `slot`, ascending, and `len`."""
        return self.scan_rows().group_by("slot").len().sort("slot").collect(engine="streaming")

    def iter_blocks(self, counts: pl.DataFrame) -> Iterator[tuple[range, pl.DataFrame]]:
        """Yield each block's slots, and its rows with margins, given `count_rows_by_slot`."""
        block_count = -(-self.row_count // BLOCK_ROWS)
        slots, totals = counts["slot"].to_numpy(), counts["len"].to_numpy().cumsum()
        firsts = np.searchsorted(totals, np.arange(block_count) * self.row_count / block_count)
        edges = [*np.unique(slots[firsts]).tolist(), int(slots[-1]) + 1]
        for first, stop in pairwise(edges):
            is_inside = pl.col("slot").is_between(first - MARGIN_SLOTS, stop + MARGIN_SLOTS)
            rows = self.scan_rows().filter(is_inside).collect()
            yield range(first, stop), rows.sort("mmsi", "hull", "time") if self._paths else rows
