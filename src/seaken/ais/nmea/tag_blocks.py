r"""Compiled parser of NMEA 4 tag blocks: `\c:time,s:station,g:1-2-id*hh\`."""

from seaken.ais.compilation import jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import (
    BACKSLASH,
    COLON,
    COMMA,
    MINUS,
    STAR,
    compute_checksum,
    find_byte,
    get_byte,
    is_letter,
    pack_word,
    parse_hex_pair,
    parse_integer,
    read_word,
)
from seaken.ais.nmea.records import (
    HAS_TAG_BLOCK,
    NO_TIME,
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
from seaken.ais.nmea.times import parse_epoch, parse_time

TIME_TAG, STATION_TAG, GROUP_TAG = pack_word("c:"), pack_word("s:"), pack_word("g:")


@jit_inline
def _read_tags(text: Bytes, pos: int, end: int, sentence: Record, stations: NameTable) -> None:
    while pos < end:
        stop = find_byte(text, pos, end, COMMA)
        tag = read_word(text, pos, stop, 2)
        if tag == TIME_TAG:
            time = parse_epoch(text, pos + 2, stop)
            sentence.time = pos + 2 if time == NO_TIME else time
            sentence.time_kind = TimeKind.UNPARSED if time == NO_TIME else TimeKind.UTC
            sentence.time_source = TimeSource.TAG_BLOCK
        elif tag == STATION_TAG:
            sentence.station = intern_station(text, pos + 2, stop, stations)
        elif tag == GROUP_TAG:
            last_dash = find_byte(text, find_byte(text, pos, stop, MINUS) + 1, stop, MINUS)
            sentence.group = parse_integer(text, last_dash + 1, stop)[0] & 0x7FFFFFFF
        pos = stop + 1


@jit_inline
def _has_valid_checksum(text: Bytes, pos: int, star: int, end: int) -> bool:
    """Verify a tag block. Some networks prepend `g:` without updating the checksum."""
    expected = parse_hex_pair(text, star + 1, end)
    if expected == compute_checksum(text, pos, star):
        return True
    without_group = compute_checksum(text, find_byte(text, pos, star, COMMA) + 1, star)
    return read_word(text, pos, star, 2) == GROUP_TAG and expected == without_group


@jit_inline
def _read_blocks(text: Bytes, pos: int, end: int, sentence: Record, stations: NameTable) -> int:
    """Return the number of tag blocks in the span, or -1 if one is invalid.

    Other text between backslashes, such as a path or an escape sequence, is skipped.
    """
    block_count, pos = 0, find_byte(text, pos, end, BACKSLASH) + 1
    while pos < end:
        close = find_byte(text, pos, end, BACKSLASH)
        star = find_byte(text, pos, close, STAR)
        has_tag = is_letter(get_byte(text, pos, close)) and get_byte(text, pos + 1, close) == COLON
        if has_tag or star < close:
            if close == end or (star < close and not _has_valid_checksum(text, pos, star, close)):
                return -1
            _read_tags(text, pos, star, sentence, stations)
            block_count += 1
        pos = close + 1
    has_cut_block = block_count == 0 and get_byte(text, end - 1, end) == BACKSLASH
    return -1 if has_cut_block else block_count


@jit_kernel
def read_tag_blocks(text: Bytes, sentences: Records, stations: NameTable) -> bool:
    """Set the time, station and group. Return whether `read_tag_dates` must follow."""
    has_dates = False
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        if sentence.flags & HAS_TAG_BLOCK:
            start, delimiter, _, end = get_offsets(sentence)
            block_count = _read_blocks(text, start, delimiter, sentence, stations)
            if block_count < 0 and (delimiter == end or sentence.outcome != Outcome.NOT_AIS):
                sentence.outcome = Outcome.BAD_TAG_BLOCK
            elif block_count > 0 and delimiter == end:
                sentence.outcome = Outcome.METADATA
            has_dates |= sentence.time_kind == TimeKind.UNPARSED
    return has_dates


@jit_kernel
def read_tag_dates(text: Bytes, sentences: Records) -> None:
    """Parse the `c:` values that are not Unix times. A date without a zone is in UTC."""
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        if sentence.time_kind == TimeKind.UNPARSED:
            stop = find_byte(text, sentence.time, get_offsets(sentence)[1], COMMA)
            time, kind = parse_time(text, sentence.time, stop)
            sentence.time, sentence.time_kind = NO_TIME, TimeKind.UTC
            sentence.time_source = TimeSource.NONE
            kind = TimeKind.UTC if kind == TimeKind.LOCAL else kind
            offer_time(sentence, time, kind, TimeSource.TAG_BLOCK)
