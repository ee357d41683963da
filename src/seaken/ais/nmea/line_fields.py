"""Compiled parsers of the text before and after a sentence on its line."""

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_expand, jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import (
    BACKSLASH,
    COLON,
    COMMA,
    OPENING_BRACE,
    QUOTE,
    SEMICOLON,
    SPACE,
    TAB,
    find_byte,
    get_byte,
    is_digit,
    is_letter,
    pack_word,
    parse_integer,
    parse_signal,
    read_word,
)
from seaken.ais.nmea.named_values import (
    SCREEN_STATION,
    STATION,
    TIME,
    UNKNOWN,
    UTC_TIME,
    look_up_key,
    read_value,
)
from seaken.ais.nmea.records import (
    HAS_ARRIVAL,
    HAS_PREFIX,
    HAS_TAG_BLOCK,
    HAS_TRAILER,
    IN_JSON,
    NO_STATION,
    SHARES_LINE,
    Bytes,
    Outcome,
    Record,
    Records,
    TimeSource,
    get_offsets,
    offer_time,
)
from seaken.ais.nmea.stations import NameTable, hash_span, intern_station
from seaken.ais.nmea.times import UNDERSCORE, find_first_time

RECEIVER, BASE_STATION, DBM, BAR, EQUALS = b"rbd|="
SCREEN_OUTPUT = pack_word(" ( MSG:")
"""The start of AIS-catcher's annotation, whose `timestamp` is in UTC."""


@jit_kernel
def read_arrivals(
    text: Bytes, sentences: Records, stations: NameTable, arrivals: NDArray[np.int64]
) -> None:
    """Set each live sentence's `sender`, and its arrival time and station in `arrivals`' rows."""
    time = sender = station = 0
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        if sentence.flags & HAS_ARRIVAL:
            if not sentence.flags & SHARES_LINE:
                end = get_offsets(sentence)[0]
                time, pos = parse_integer(text, end + 1 - sentence.arrival_length, end)
                end = find_byte(text, pos, end, SPACE)
                comma = find_byte(text, pos + 1, end, COMMA)
                sender = (hash_span(text, pos, comma) & 0x3FFFFFFF) + 1 if pos < end else 0
                station = intern_station(text, comma + 1, end, stations)
            sentence.sender, arrivals[0, index], arrivals[1, index] = sender, time * 1000, station


@jit_kernel
def read_prefixes(text: Bytes, sentences: Records, accepts_epoch: bool) -> None:
    """Offer the first timestamp that precedes each sentence, its tag block and its JSON object."""
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        if sentence.flags & HAS_PREFIX and sentence.outcome == Outcome.FRAGMENT:
            start, end, _, _ = get_offsets(sentence)
            if sentence.flags & HAS_TAG_BLOCK:
                end = find_byte(text, start, end, BACKSLASH)
            if sentence.flags & IN_JSON:
                brace = find_byte(text, start, end, OPENING_BRACE)
                end = brace if brace < end and not sentence.flags & SHARES_LINE else start
            time, kind = find_first_time(text, start, end, end, accepts_epoch)
            offer_time(sentence, time, kind, TimeSource.PREFIX)


@jit_inline
def _find_token_end(text: Bytes, pos: int, end: int, stops_at_space: bool) -> int:
    while pos < end:
        value = get_byte(text, pos, end)
        if value in (COMMA, SEMICOLON, TAB, QUOTE, BAR) or (stops_at_space and value == SPACE):
            break
        pos += 1
    return pos


@jit_expand
def _read_trailing_field(
    text: Bytes, pos: int, end: int, sentence: Record, stations: NameTable, accepts_epoch: bool
) -> int:
    """Read a timestamp, `name: value`, or the coast guard's `rSTATION` or `d-098`.

    Return the offset after the field.
    """
    first, name_end = get_byte(text, pos, end), pos
    while is_letter(get_byte(text, name_end, end)) or get_byte(text, name_end, end) == UNDERSCORE:
        name_end += 1
    if name_end > pos and get_byte(text, name_end, end) in (COLON, EQUALS):
        key = look_up_key(text, pos, name_end)
        if read_word(text, get_offsets(sentence)[2] + 3, end, 7) == SCREEN_OUTPUT:
            key = UTC_TIME if key == TIME else STATION if key == SCREEN_STATION else key
        if key != UNKNOWN:
            read_value(text, name_end + 1, end, key, sentence, stations)
        return _find_token_end(text, min(name_end + 2, end), end, True)
    stop = _find_token_end(text, pos, end, name_end == pos)
    if first in (RECEIVER, BASE_STATION):
        if not (sentence.flags & HAS_TAG_BLOCK and sentence.station != NO_STATION):
            sentence.station = intern_station(text, pos, stop, stations)
    elif first == DBM and name_end == pos + 1:
        sentence.signal = parse_signal(text, name_end, stop)
    elif name_end == pos or name_end >= pos + 3:  # a number, or the name of a day or month
        is_number = name_end == pos
        last_start = pos + 1 if is_number else stop
        time, kind = find_first_time(text, pos, last_start, end, accepts_epoch and is_number)
        offer_time(sentence, time, kind, TimeSource.TRAILER)
    return stop


@jit_kernel
def read_trailers(
    text: Bytes, sentences: Records, stations: NameTable, accepts_epoch: bool
) -> None:
    """Read the time, station and signal level that follow each checksum, outside JSON."""
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        is_plain = sentence.flags & (HAS_TRAILER | IN_JSON) == HAS_TRAILER
        if is_plain and sentence.outcome == Outcome.FRAGMENT:
            _, _, star, end = get_offsets(sentence)
            pos = star + 3
            while pos < end:
                value = get_byte(text, pos, end)
                if is_digit(value) or is_letter(value):
                    pos = _read_trailing_field(text, pos, end, sentence, stations, accepts_epoch)
                pos += 1 + (value == BACKSLASH and is_letter(get_byte(text, pos + 1, end)))
