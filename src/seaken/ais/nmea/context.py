"""Compiled pass that applies metadata from other lines: Gatehouse, GPS, clock and signal level."""

import numpy as np

from seaken.ais.compilation import jit_expand, jit_helper, jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import (
    COMMA,
    find_byte,
    get_byte,
    pack_word,
    parse_signal,
    read_word,
)
from seaken.ais.nmea.records import (
    IS_CONTEXT,
    NO_SIGNAL,
    NO_STATION,
    NO_TIME,
    SHARES_LINE,
    STARTS_FILE,
    Bytes,
    Outcome,
    Record,
    Records,
    TimeKind,
    TimeSource,
    get_offsets,
    offer_time,
)
from seaken.ais.nmea.stations import NameTable, intern_station
from seaken.ais.nmea.times import parse_gatehouse_time, parse_gps_time, skip_fields

CLOCK_MAX_LINES = 1000
"""Number of lines after a GPS sentence or own message 4 in which its time is the default."""
SIGNAL_MAX_RECORDS = 16
"""Number of records before a VSI sentence in which its message is searched."""
RMC, ZDA, VSI, PGHP = map(pack_word, ("RMC,", "ZDA,", "VSI,", "PGHP,1,"))
_SEQUENCE_OFFSET = len("!AIVDM,1,1,")

CONTEXT = np.dtype(
    [
        ("announced_time", "i8"),  # from a metadata line that precedes the sentence
        ("announced_station", "i8"),
        ("sender", "i8"),
        ("clock_time", "i8"),
        ("clock_source", "i8"),
        ("clock_line", "i8"),
        ("signal_line", "i8"),  # of the last VSI sentence
    ]
)
"""Parser state that persists across lines."""


def create_context() -> Records:
    return np.array([(NO_TIME, NO_STATION, 0, NO_TIME, TimeSource.NONE, 0, -(2**32))], CONTEXT)


@jit_helper
def _read_signal_sentence(text: Bytes, sentences: Records, index: int) -> None:
    """Give the level in `$--VSI,station,sequence,time,slot,dBm,snr` to its preceding message."""
    source: Record = sentences[index]
    _, pos, star, _ = get_offsets(source)
    pos = skip_fields(text, pos, star, 2)
    for earlier in range(index - 1, max(index - SIGNAL_MAX_RECORDS, 0) - 1, -1):
        target: Record = sentences[earlier]
        if target.outcome == Outcome.FRAGMENT and target.sender == source.sender:
            _, delimiter, _, end = get_offsets(target)
            sequence = get_byte(text, delimiter + _SEQUENCE_OFFSET, end)
            if source.group >= 0 and target.group >= 0:
                is_match = source.group == target.group
            elif sequence == COMMA:
                is_match = source.line - target.line <= 1
            else:
                is_match = sequence == get_byte(text, pos, star) and source.line - target.line <= 4
            if is_match and (source.station == NO_STATION or source.station == target.station):
                if target.signal == NO_SIGNAL:
                    target.signal = parse_signal(text, skip_fields(text, pos, star, 3), star)
                return


@jit_expand
def _read_context_sentence(
    text: Bytes, sentences: Records, index: int, context: Record, stations: NameTable
) -> None:
    sentence: Record = sentences[index]
    _, pos, star, _ = get_offsets(sentence)
    kind = read_word(text, pos + 3, star, 4)
    if sentence.outcome == Outcome.METADATA:  # a standalone tag block
        context.announced_time = sentence.time if sentence.time_kind == TimeKind.UTC else NO_TIME
        context.announced_station = sentence.station
    elif read_word(text, pos + 1, star, 7) == PGHP:
        context.announced_time = parse_gatehouse_time(text, pos, star)
        name_start = skip_fields(text, pos, star, 11)
        name_end = find_byte(text, name_start, star, COMMA)
        context.announced_station = intern_station(text, name_start, name_end, stations)
        sentence.outcome = Outcome.METADATA
    elif kind == VSI:
        _read_signal_sentence(text, sentences, index)
        context.signal_line, sentence.outcome = sentence.line, Outcome.SIGNAL
    elif kind in (RMC, ZDA):
        time = parse_gps_time(text, pos, star, kind == RMC)
        if time != NO_TIME or context.clock_source == TimeSource.GPS:
            context.clock_time, context.clock_source = time, TimeSource.GPS
            context.clock_line = sentence.line
        sentence.outcome = Outcome.NOT_AIS if time == NO_TIME else Outcome.METADATA


@jit_inline
def _share_line_time(sentences: Records, index: int) -> None:
    """Apply a line's leading or trailing timestamp to its other sentences that have none."""
    sentence: Record = sentences[index]
    previous: Record = sentences[index - 1]
    if sentence.time_source == TimeSource.NONE and previous.time_source == TimeSource.PREFIX:
        offer_time(sentence, previous.time, previous.time_kind, previous.time_source)
    while sentence.time_source == TimeSource.TRAILER and sentences[index]["flags"] & SHARES_LINE:
        index -= 1
        if sentences[index]["time_source"] > TimeSource.GPS:
            break
        sentences[index]["time"] = NO_TIME
        offer_time(sentences[index], sentence.time, sentence.time_kind, sentence.time_source)


@jit_inline
def _apply_clock(sentence: Record, context: Record) -> None:
    """Give an untimed message the last GPS time, or else the time of the last own message 4."""
    is_recent = (
        context.clock_time != NO_TIME and sentence.line - context.clock_line <= CLOCK_MAX_LINES
    )
    has_gps = is_recent and context.clock_source == TimeSource.GPS
    if sentence.time_source == TimeSource.BASE_STATION and not has_gps:
        context.clock_time, context.clock_source = sentence.time, TimeSource.BASE_STATION
        context.clock_line = sentence.line
    # Later fragments inherit the first one's time, whose clock may differ from this one.
    elif is_recent and sentence.time_source <= TimeSource.BASE_STATION and sentence.number == 1:
        sentence.time, sentence.time_source = context.clock_time, context.clock_source


@jit_kernel
def apply_context(
    text: Bytes, sentences: Records, first: int, contexts: Records, stations: NameTable
) -> tuple[int, bool]:
    """Process `sentences[first:]`. The earlier ones may still receive a signal level.

    Return the earliest time, and whether any time is that of an own message 4.
    """
    context: Record = contexts[0]
    earliest, uses_own_clock = 1 << 62, False
    for index in range(first, len(sentences)):
        sentence: Record = sentences[index]
        if sentence.flags & STARTS_FILE:
            context.clock_time = NO_TIME
        if sentence.flags & STARTS_FILE or sentence.sender != context.sender:
            context.announced_time, context.announced_station = NO_TIME, NO_STATION
        if sentence.outcome == Outcome.BLANK:
            continue
        if sentence.outcome == Outcome.FRAGMENT:
            offer_time(sentence, context.announced_time, TimeKind.UTC, TimeSource.PREVIOUS_LINE)
            if sentence.station == NO_STATION:
                sentence.station = context.announced_station
            if sentence.flags & SHARES_LINE:
                _share_line_time(sentences, index)
            _apply_clock(sentence, context)
            earliest = sentence.time if NO_TIME < sentence.time < earliest else earliest
            uses_own_clock |= sentence.time_source == TimeSource.BASE_STATION
        context.announced_time, context.announced_station = NO_TIME, NO_STATION
        context.sender = sentence.sender
        if sentence.flags & IS_CONTEXT:
            _read_context_sentence(text, sentences, index, context, stations)
    return earliest, uses_own_clock
