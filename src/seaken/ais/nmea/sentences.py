"""First compiled pass: splitting of text into lines, and of lines into validated sentences."""

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import (
    BACKSLASH,
    COMMA,
    QUOTE,
    SEMICOLON,
    SPACE,
    STAR,
    TAB,
    compute_checksum,
    find_byte,
    find_control,
    find_either,
    get_byte,
    is_digit,
    pack_word,
    parse_hex_pair,
    parse_integer,
    read_word,
)
from seaken.ais.nmea.records import (
    HAS_ARRIVAL,
    HAS_PREFIX,
    HAS_TAG_BLOCK,
    HAS_TRAILER,
    IS_CONTEXT,
    IS_OWN_CLOCK,
    SHARES_LINE,
    STARTS_FILE,
    Bytes,
    Outcome,
    Record,
    Records,
    clear_metadata,
)

MAX_LINE_BYTES = 65_536
MAX_SENTENCES_PER_LINE = MAX_LINE_BYTES // 8
ARRIVAL_DIGITS = 13

LINE_FEED, RETURN, BANG, DOLLAR, HASH, CLOSING_BRACE, AT = b"\n\r!$#}@"
OBJECT_SEPARATOR = 11
"""After a closing brace, it ends a record without ending the line."""
VDM, VDO = pack_word("VDM,"), pack_word("VDO,")
BYTE_ORDER_MARK = pack_word("\ufeff")


@jit_inline
def _find_sentence(text: Bytes, pos: int, end: int) -> int:
    """Return the offset of the next `!` or `$` followed by a sentence name and a comma."""
    while True:
        pos = find_either(text, pos, end, BANG, DOLLAR)
        if pos == end or get_byte(text, pos + 6, end) == COMMA:
            return pos
        if get_byte(text, pos + 5, end) == COMMA:
            return pos
        pos += 1


@jit_inline
def _read_ais_fields(text: Bytes, pos: int, star: int, sentence: Record) -> Outcome:
    """Read `count,number,sequence,channel,payload,fill`."""
    count, pos = parse_integer(text, pos, star)
    index, pos = parse_integer(text, pos + 1, star)
    link, commas = count, 0
    while commas < 2 and pos + 1 < star:
        pos += 1
        commas += get_byte(text, pos, star) == COMMA
        link = (link * 67 + get_byte(text, pos, star)) & 0x3FFFFFFF
    has_fill = is_digit(get_byte(text, star - 1, star))
    comma = star - 1 - has_fill
    if not 1 <= index <= count <= 9 or comma <= pos or get_byte(text, comma, star) != COMMA:
        return Outcome.MALFORMED
    sentence.count, sentence.number, sentence.link = count, index, link * 2 + sentence.own_ship
    sentence.payload_start, sentence.payload_end = pos + 1 - sentence.start, comma - sentence.start
    sentence.fill_bits = get_byte(text, star - 1, star) - 48 if has_fill else 0
    sentence.message_type = message_type = (get_byte(text, pos + 1, star) - 48) * (count == 1)
    sentence.flags |= IS_OWN_CLOCK * (
        sentence.own_ship & ((message_type == 4) | (message_type == 11))
    )
    return Outcome.FRAGMENT


@jit_inline
def _find_trailer_end(text: Bytes, pos: int, end: int) -> int:
    """Return where the text after a checksum gives way to the line's next sentence, or `end`."""
    following = _find_sentence(text, pos, end)
    if following == end:
        return end
    has_trailer = get_byte(text, pos, end) in (COMMA, SEMICOLON, SPACE, TAB, QUOTE)
    return find_byte(text, pos, following, BACKSLASH) if has_trailer else pos


@jit_inline
def _read_sentence(text: Bytes, start: int, end: int, sentence: Record) -> Outcome:
    """Read the first sentence in the span, and set `sentence.end` before a second one."""
    first = get_byte(text, start, end)
    delimiter = end if first == HASH else _find_sentence(text, start, end)
    sentence.delimiter = delimiter - start
    if delimiter == end:
        sentence.flags |= (HAS_TAG_BLOCK | IS_CONTEXT) * (first == BACKSLASH)
        return Outcome.NOT_AIS
    star = find_byte(text, delimiter, end, STAR)
    expected = parse_hex_pair(text, star + 1, end)
    if expected != compute_checksum(text, delimiter + 1, star):
        return Outcome.TRUNCATED if expected < 0 else Outcome.BAD_CHECKSUM

    backslash = find_byte(text, start, delimiter, BACKSLASH)
    sentence.flags |= HAS_PREFIX * (backslash > start) | HAS_TAG_BLOCK * (backslash < delimiter)
    sentence.star = star - start
    if star + 3 < end:
        sentence.end = _find_trailer_end(text, star + 3, end)
        sentence.flags |= HAS_TRAILER * (star + 3 < sentence.end)
    kind = read_word(text, delimiter + 3, star, 4)
    sentence.own_ship = kind == VDO
    if sentence.own_ship or kind == VDM:
        return _read_ais_fields(text, delimiter + 7, star, sentence)
    sentence.flags |= IS_CONTEXT
    return Outcome.NOT_AIS


@jit_inline
def _skip_arrival(text: Bytes, start: int, end: int) -> int:
    """Return the offset after the `@milliseconds[,sender[,station]] ` of `seaken listen`."""
    if get_byte(text, start, end) == AT:
        pos = parse_integer(text, start + 1, end)[1]
        following = get_byte(text, pos, end)
        if pos == start + 1 + ARRIVAL_DIGITS and (following <= SPACE or following == COMMA):
            return min(find_byte(text, pos, end, SPACE) + 1, end)
    return start


@jit_inline
def _find_record_end(text: Bytes, start: int, size: int) -> int:
    """Return the offset of the next LF, CR before text, second NUL or `OBJECT_SEPARATOR`."""
    pos = start
    while True:
        pos = find_control(text, pos, size)
        value = get_byte(text, pos, size)
        if pos == size or value == LINE_FEED or (value == RETURN < get_byte(text, pos + 1, size)):
            return pos
        if value != RETURN and pos > start:
            previous = get_byte(text, pos - 1, size)
            if value + previous == 0 or (value == OBJECT_SEPARATOR and previous == CLOSING_BRACE):
                return pos
        pos += 1


@jit_kernel
def split_sentences(
    text: Bytes, start: int, size: int, line: int, sentences: Records, max_count: int
) -> tuple[int, int, int, int]:
    """Fill one record per sentence, and one per complete line without a sentence.

    Args:
        line: The number of the line at `start`.
        max_count: No further line is read once there are this many records.

    Returns:
        The record count, the offset and number of the first unread line, and the union of `flags`.
    """
    record_count = all_flags = 0
    while record_count < max_count:
        while start < size and get_byte(text, start, size) == 0:  # a hole, as after `copytruncate`
            start += 1
        end = stop = _find_record_end(text, start, size)
        if stop == size:
            break
        is_in_limit, flags = end - start <= MAX_LINE_BYTES, 0
        while is_in_limit and end > start and get_byte(text, end - 1, end) <= SPACE:
            end -= 1
        while (
            get_byte(text, start, end) > 127 and read_word(text, start, end, 3) == BYTE_ORDER_MARK
        ):
            start, flags = start + 3, STARTS_FILE
        pos = _skip_arrival(text, start, end) if is_in_limit else start
        flags |= HAS_ARRIVAL * (pos > start)
        while True:
            sentence: Record = sentences[record_count]
            record_count += 1
            clear_metadata(sentence)
            sentence.line, sentence.start, sentence.end, sentence.flags = line, pos, end, flags
            sentence.group, sentence.sender, sentence.arrival_length = -1, 0, pos - start
            sentence.delimiter = sentence.star = sentence.message_type = 0
            sentence.outcome = Outcome.BLANK if is_in_limit else Outcome.TOO_LONG
            if is_in_limit and pos < end:
                sentence.outcome = _read_sentence(text, pos, end, sentence)
            all_flags |= sentence.flags
            pos, flags = sentence.end + 0, flags & HAS_ARRIVAL | SHARES_LINE
            if pos == end:
                break
        terminator = get_byte(text, stop, size)
        start, line = stop + 1, line + ((terminator == LINE_FEED) | (terminator == RETURN))
    return record_count, start, line, all_flags


@jit_kernel
def copy_lines(text: Bytes, starts: NDArray[np.int32], ends: NDArray[np.int32], out: Bytes) -> None:
    """Copy each span to `out`, followed by a line feed."""
    pos = 0
    for row in range(len(starts)):
        for offset in range(ends[row] - starts[row]):
            out[np.uint64(pos + offset)] = text[np.uint64(starts[row] + offset)]
        pos += ends[row] - starts[row] + 1
        out[pos - 1] = LINE_FEED
