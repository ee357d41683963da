"""Record dtypes, flags and outcome codes of the compiled passes."""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_inline, jit_kernel
from seaken.ais.counts import NOT_SHIPS, SHIP_REPORTS, STATIC_DATA

type Bytes = NDArray[np.uint8]
type Record = Any
"""One element of a structured array. Compiled code changes it in place."""
type Records = NDArray[np.void]

NO_TIME = np.iinfo(np.int64).min
NO_STATION = 0
NO_SIGNAL = np.iinfo(np.int32).min

# Bits of a sentence's `flags`. A pass is run, and so compiled, only if a sentence has its bit.
HAS_PREFIX = 1
HAS_TAG_BLOCK = 2
HAS_TRAILER = 4
HAS_ARRIVAL = 8
IS_CONTEXT = 16
"""A sentence other than AIS, or a standalone tag block. It may describe other sentences."""
IS_OWN_CLOCK = 32
"""The receiver's own message 4 or 11."""
SHARES_LINE = 64
STARTS_FILE = 128
IN_JSON = 256


class Outcome(IntEnum):
    FRAGMENT = 0
    IN_MESSAGE = auto()
    REPORT = auto()
    VESSEL = auto()
    NOT_SHIP = auto()
    METADATA = auto()
    SIGNAL = auto()
    BLANK = auto()
    NOT_AIS = auto()
    TOO_LONG = auto()
    TRUNCATED = auto()
    BAD_CHECKSUM = auto()
    MALFORMED = auto()
    BAD_TAG_BLOCK = auto()
    BAD_TIME = auto()
    ORPHAN = auto()
    SHORT_PAYLOAD = auto()
    OTHER_TYPE = auto()
    BAD_MMSI = auto()
    NO_POSITION = auto()


KEPT = {
    Outcome.REPORT: SHIP_REPORTS,
    Outcome.VESSEL: STATIC_DATA,
    Outcome.NOT_SHIP: NOT_SHIPS,
    Outcome.METADATA: "time and station stamps",
    Outcome.SIGNAL: "signal levels",
}
REASONS = {
    Outcome.BLANK: "blank line",
    Outcome.NOT_AIS: "not an AIS sentence",
    Outcome.TOO_LONG: "line too long",
    Outcome.TRUNCATED: "cut line",
    Outcome.BAD_CHECKSUM: "bad checksum",
    Outcome.MALFORMED: "malformed sentence",
    Outcome.BAD_TAG_BLOCK: "bad tag block",
    Outcome.BAD_TIME: "impossible time",
    Outcome.ORPHAN: "orphan fragment",
    Outcome.SHORT_PAYLOAD: "payload too short",
    Outcome.OTHER_TYPE: "other message type",
    Outcome.BAD_MMSI: "no MMSI",
    Outcome.NO_POSITION: "no position",
}


class TimeKind(IntEnum):
    """The interpretation of a sentence's `time` field."""

    UTC = 0
    EPOCH = auto()  # UTC, unless the number is a counter
    LOCAL = auto()
    UNPARSED = auto()  # `time` is the byte offset of a date in a format that Python must parse
    IMPOSSIBLE = auto()


class TimeSource(IntEnum):
    """The origin of a sentence's `time`, from the least trustworthy."""

    NONE = 0
    BASE_STATION = auto()
    GPS = auto()
    PREFIX = auto()
    PREVIOUS_LINE = auto()
    TRAILER = auto()
    NESTED_KEY = auto()
    KEY = auto()
    RECEIVER_KEY = auto()
    RECEIVER_EPOCH = auto()
    TAG_BLOCK = auto()


SENTENCE = np.dtype(
    [
        ("line", "i8"),
        ("time", "i8"),  # microseconds since 1970
        ("start", "i4"),  # offsets into the text of the sentence and its metadata
        ("end", "i4"),
        ("station", "i4"),
        ("group", "i4"),  # the tag block's `g:` id, or -1
        ("link", "i4"),  # channel, sequence id and fragment count: equal within one message
        ("next", "i4"),  # the index of the message's next fragment, or -1
        ("message", "i4"),
        ("sender", "i4"),  # a hash of a live line's source address, or 0
        ("signal", "i4"),  # millionths of a dBm
        ("delimiter", "u2"),  # offsets from `start`
        ("payload_start", "u2"),
        ("payload_end", "u2"),
        ("star", "u2"),
        ("arrival_length", "u2"),  # of the arrival prefix, which ends at `start`
        ("flags", "i2"),
        ("outcome", "i1"),
        ("time_kind", "i1"),
        ("time_source", "i1"),
        ("count", "i1"),
        ("number", "i1"),
        ("fill_bits", "i1"),
        ("message_type", "i1"),  # of a single-sentence message, else 0
        ("own_ship", "?"),
    ],
    align=True,
)

MESSAGE = np.dtype(
    [
        ("time", "i8"),
        ("station", "i4"),
        ("signal", "i4"),
        ("bits", "i2"),
        ("own_ship", "?"),
        ("is_valid", "?"),
    ],
    align=True,
)


@jit_inline
def get_offsets(sentence: Record) -> tuple[int, int, int, int]:
    """Return `start`, `delimiter`, `star` and `end` as offsets into the text.

    All are 64-bit, since each other integer type would compile the parsers again.
    """
    start: Any = np.int64(sentence.start)
    end: Any = np.int64(sentence.end)
    return start, start + np.int64(sentence.delimiter), start + np.int64(sentence.star), end


@jit_inline
def clear_metadata(sentence: Record) -> None:
    sentence.time, sentence.time_kind, sentence.time_source = NO_TIME, TimeKind.UTC, TimeSource.NONE
    sentence.station, sentence.signal = NO_STATION, NO_SIGNAL


@jit_inline
def offer_time(sentence: Record, time: int, kind: TimeKind, source: TimeSource) -> None:
    """Set the sentence's time, unless it has a more trustworthy one.

    A time in a known zone outranks all others. Otherwise the later `source` wins.
    """
    if time != NO_TIME or kind == TimeKind.IMPOSSIBLE:
        is_zoned = kind <= TimeKind.EPOCH
        was_zoned = sentence.time != NO_TIME and sentence.time_kind <= TimeKind.EPOCH
        if is_zoned > was_zoned or (is_zoned == was_zoned and source >= sentence.time_source):
            sentence.time, sentence.time_kind, sentence.time_source = time, kind, source


@jit_kernel
def summarize_times(sentences: Records) -> tuple[int, int, int]:
    """Return the highest `time_kind`, the earliest time, and the index of the first EPOCH or -1."""
    max_kind, earliest, first_epoch = 0, 1 << 62, -1
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        max_kind = sentence.time_kind if sentence.time_kind > max_kind else max_kind
        earliest = sentence.time if NO_TIME < sentence.time < earliest else earliest
        if first_epoch < 0 and sentence.time_kind == TimeKind.EPOCH:
            first_epoch = index
    return max_kind, earliest, first_epoch
