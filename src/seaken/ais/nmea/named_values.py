"""Compiled parser of the named time, station and signal values in JSON and in screen output."""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_helper, jit_inline
from seaken.ais.nmea.byte_parsing import (
    COMMA,
    QUOTE,
    SPACE,
    find_byte,
    get_byte,
    is_digit,
    is_letter,
    pack_word,
    parse_signal,
    read_word,
)
from seaken.ais.nmea.records import (
    NO_STATION,
    NO_TIME,
    Bytes,
    Record,
    TimeKind,
    TimeSource,
    offer_time,
)
from seaken.ais.nmea.stations import NameTable, intern_station
from seaken.ais.nmea.times import find_first_time

UNKNOWN, TIME, UTC_TIME, RECEIVER_TIME, RECEIVER_EPOCH, STATION, SIGNAL, SCREEN_STATION = range(8)
KEYS = {
    TIME: "time timestamp timestampms ts datetime epoch unixtime msgtime received receivedat "
    "receivedtime receivetime rxtimestamp tagblocktimestamp",
    UTC_TIME: "timeutc timestamputc utc utctime",
    RECEIVER_TIME: "rxtime",
    RECEIVER_EPOCH: "rxuxtime toa",
    STATION: "station stationid stationname tagblockstation",
    SIGNAL: "signalpower signaldbm signalstrength rssi dbm",
    SCREEN_STATION: "id",
}
"""The names of each kind of value, in lower case and without punctuation."""
APOSTROPHE, CLOSING_BRACE, CLOSING_PARENTHESIS = b"'})"
NULL, NONE = pack_word("null"), pack_word("None")
_UNSET_CLOCK_US = 10**14
"""A time before 1973 comes from a clock that was never set."""


@jit_inline
def _hash_key(text: Bytes, start: int, end: int) -> int:
    digest = 0
    for pos in range(start, end):
        value = get_byte(text, pos, end)
        if is_letter(value) or is_digit(value):
            digest = (digest * 131 + (value | 32)) & 0xFFFFFFFFFF
    return digest


def _build_key_table() -> NDArray[np.int64]:
    """Return the smallest table of (hash, kind), indexed by hash modulo size, with no collision."""
    kinds = {
        int(_hash_key(np.frombuffer(name, np.uint8), 0, len(name))): kind
        for kind, names in KEYS.items()
        for name in names.encode().split()
    }
    size = next(n for n in count(len(kinds)) if len({key % n for key in kinds}) == len(kinds))
    table = np.zeros((size, 2), np.int64)
    table[[key % size for key in kinds]] = list(kinds.items())
    return table


_HASH_AND_KIND = _build_key_table()
_SLOT_COUNT = len(_HASH_AND_KIND)


@jit_inline
def look_up_key(text: Bytes, start: int, end: int) -> int:
    """Return the kind of value that the name in the span introduces, or UNKNOWN."""
    digest = _hash_key(text, start, end)
    slot = digest % _SLOT_COUNT
    return _HASH_AND_KIND[slot, 1] if _HASH_AND_KIND[slot, 0] == digest else UNKNOWN


@jit_inline
def _find_value(text: Bytes, pos: int, end: int) -> tuple[int, int]:
    """Return the span of the scalar at `pos`, without quotes. It is empty for any other value."""
    while get_byte(text, pos, end) == SPACE:
        pos += 1
    first, word = get_byte(text, pos, end), read_word(text, pos, end, 4)
    if first in (QUOTE, APOSTROPHE):
        return pos + 1, find_byte(text, pos + 1, end, first)
    stop = pos
    if first | 32 != 123 and word not in (NULL, NONE):  # 123 matches `[` and `{`
        while get_byte(text, stop, end) not in (0, COMMA, CLOSING_BRACE, CLOSING_PARENTHESIS):
            stop += 1
    return pos, stop


@jit_helper
def read_value(
    text: Bytes, pos: int, end: int, key: int, target: Record, stations: NameTable
) -> None:
    """Set the time, station or signal level of `target` from the value at `pos`."""
    pos, end = _find_value(text, pos, end)
    if key == SIGNAL:
        target.signal = parse_signal(text, pos, end)
    elif key == STATION:
        if target.station == NO_STATION:
            target.station = intern_station(text, pos, end, stations)
    elif key <= RECEIVER_EPOCH:
        time, kind = find_first_time(text, pos, end, end, pos < end)
        if kind == TimeKind.LOCAL and key != TIME:
            kind = TimeKind.UTC
        if time == NO_TIME and key != RECEIVER_TIME:
            return
        source = TimeSource.RECEIVER_KEY if key == RECEIVER_TIME else TimeSource.KEY
        if kind >= TimeKind.UNPARSED or time > _UNSET_CLOCK_US:
            offer_time(
                target, time, kind, TimeSource.RECEIVER_EPOCH if key == RECEIVER_EPOCH else source
            )
