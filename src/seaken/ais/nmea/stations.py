"""Interning of station names as integer codes, so that kernels never allocate strings."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seaken.ais.compilation import jit_helper
from seaken.ais.nmea.byte_parsing import get_byte
from seaken.ais.nmea.records import NO_STATION, Bytes
from seaken.errors import SeakenError

SLOTS = 1 << 17
MAX_STATIONS = 100_000
HASH, CODE = 0, 1
START, END = 2, 3

type NameTable = NDArray[np.int64]
"""An open-addressing hash table of (HASH, CODE). Row `code` also stores the START and END offsets
of that name's first occurrence, and row 0 stores the name count in START.
"""


@jit_helper
def hash_span(text: Bytes, start: int, end: int) -> int:
    """Return the FNV-1a hash of `text[start:end]`."""
    digest = np.uint64(0xCBF29CE484222325)
    for pos in range(start, end):
        digest = (digest ^ np.uint64(get_byte(text, pos, end))) * np.uint64(0x100000001B3)
    return np.int64(digest)  # type: ignore[return-value]


@jit_helper
def intern_station(text: Bytes, start: int, end: int, table: NameTable) -> int:
    """Return the 1-based code of the name in `text[start:end]`, in order of first occurrence."""
    if start >= end or table[0, START] > MAX_STATIONS:
        return NO_STATION
    key = hash_span(text, start, end)
    slot = (key ^ key >> 29) & (SLOTS - 1)
    while table[slot, CODE] != NO_STATION and table[slot, HASH] != key:
        slot = (slot + 1) & (SLOTS - 1)
    if table[slot, CODE] == NO_STATION:
        table[0, START] += 1
        code = table[0, START]
        table[slot, HASH], table[slot, CODE] = key, code
        table[code, START], table[code, END] = start, end
    return table[slot, CODE]


class Stations:
    """The hash table, and the station names indexed by code."""

    def __init__(self) -> None:
        self.table = np.zeros((SLOTS, 4), np.int64)
        self.names = pl.Series("station", [None], pl.String)

    def read_new_names(self, text: Bytes) -> None:
        """Append the names whose first occurrence is in `text`."""
        name_count = self.table[0, START]
        if name_count > MAX_STATIONS:
            raise SeakenError(f"the log exceeds the limit of {MAX_STATIONS:,} stations. Split it")
        if spans := self.table[len(self.names) : name_count + 1, START:].tolist():
            new = [text[start:end].tobytes().decode(errors="replace") for start, end in spans]
            self.names.extend(pl.Series(new))
