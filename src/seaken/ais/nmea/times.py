"""Compiled timestamp parsers. All return microseconds since the Unix epoch, or NO_TIME."""

import numpy as np

from seaken.ais.compilation import jit_helper, jit_inline
from seaken.ais.nmea.byte_parsing import (
    COLON,
    COMMA,
    DOT,
    MINUS,
    SPACE,
    find_byte,
    get_byte,
    is_digit,
    is_letter,
    pack_word,
    parse_fraction,
    parse_integer,
    read_word,
)
from seaken.ais.nmea.records import NO_TIME, Bytes, TimeKind
from seaken.tabular.datetime_grammar import MONTHS, ZONE_OFFSET_HOURS

SECOND = 1_000_000
FIRST_EPOCH_S, LAST_EPOCH_S = 10**9, 4_102_444_800  # 2001 to 2100; nine digits may be an MMSI
PLUS, SLASH, UNDERSCORE, ACTIVE = b"+/_A"
AM, PM = pack_word("am"), pack_word("pm")
MAX_TIMESTAMP_BYTES = 48

_LOWER_CASE = pack_word("   ")
_MONTH_WORDS = np.array([*map(pack_word, MONTHS)])
_ZONES = np.array([(pack_word(name.upper()), hours) for name, hours in ZONE_OFFSET_HOURS.items()])


@jit_inline
def compute_epoch_us(year: int, month: int, day: int, hour: int, minute: int, second: int) -> int:
    """Convert a calendar date and time in 1970-2099; return NO_TIME if it is invalid."""
    if not (1970 <= year < 2100 and 1 <= month <= 12):
        return NO_TIME
    days_in_month = 28 + (year % 4 == 0) if month == 2 else 30 + (month + month // 8) % 2
    if not (1 <= day <= days_in_month and 0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 61):
        return NO_TIME
    years = year - 1968 - (month <= 2)  # from March, so that a leap day ends its year
    days = years * 365 + years // 4 + (153 * ((month + 9) % 12) + 2) // 5 + day - 672
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND


@jit_helper
def parse_epoch(text: Bytes, pos: int, end: int) -> int:
    """Parse a Unix time in s, ms, µs or ns. The digit count determines the unit."""
    seconds, digits_end = parse_integer(text, pos, min(end, pos + 10))
    if not FIRST_EPOCH_S <= seconds < LAST_EPOCH_S:
        return NO_TIME
    micros, last = parse_fraction(text, digits_end, end)
    if get_byte(text, digits_end, end) != DOT and last - digits_end not in (0, 3, 6, 9):
        return NO_TIME
    return seconds * SECOND + micros


@jit_inline
def _parse_date_field(text: Bytes, pos: int, end: int) -> tuple[int, int]:
    """Parse one or two digits after at most three separator bytes."""
    limit = min(pos + 3, end)
    while pos < limit and not is_digit(get_byte(text, pos, end)):
        pos += 1
    return parse_integer(text, pos, min(pos + 2, end))


@jit_inline
def _parse_utc_offset(text: Bytes, pos: int, end: int) -> tuple[int, TimeKind]:
    """Parse the numeric UTC offset or time zone abbreviation that follows a time."""
    pos += get_byte(text, pos, end) == SPACE
    name = 0
    while is_letter(get_byte(text, pos, end)) and name < 1 << 32:
        name, pos = name << 8 | get_byte(text, pos, end), pos + 1
    offset, time_kind = 0, TimeKind.LOCAL
    for row in range(len(_ZONES) if name else 0):
        if _ZONES[row, 0] == name:
            offset, time_kind = _ZONES[row, 1] * 3600 * SECOND, TimeKind.UTC
    sign = get_byte(text, pos, end)
    is_zone = name == 0 or time_kind == TimeKind.UTC
    if is_zone and sign in (PLUS, MINUS) and is_digit(get_byte(text, pos + 1, end)):
        hours, pos = parse_integer(text, pos + 1, min(pos + 3, end))
        if hours > 14:  # a signal strength, not a UTC offset
            return offset, time_kind
        pos += get_byte(text, pos, end) == COLON
        minutes = max(parse_integer(text, pos, min(pos + 2, end))[0], 0)
        return (hours * 60 + minutes) * 60 * SECOND * (1 if sign == PLUS else -1), TimeKind.UTC
    return offset, time_kind


@jit_helper
def _is_month(text: Bytes, pos: int, end: int) -> bool:
    name, found = read_word(text, pos, end, 3) | _LOWER_CASE, False
    for row in range(len(_MONTH_WORDS)):
        found |= _MONTH_WORDS[row] == name
    return found


@jit_helper
def _is_month_first_date(text: Bytes, pos: int, end: int) -> bool:
    """Return whether a date such as `Nov 14, 2023` starts at `pos`. The year is required."""
    if not _is_month(text, pos, end):
        return False
    end, digits_end = min(end, pos + MAX_TIMESTAMP_BYTES), pos
    while is_letter(get_byte(text, digits_end, end)) or get_byte(text, digits_end, end) == SPACE:
        digits_end += 1
    if 0 < parse_integer(text, digits_end, end)[0] <= 31:
        for i in range(digits_end, end):
            if (
                get_byte(text, i, end) == SPACE
                and 1999 <= parse_integer(text, i + 1, end)[0] < 2100
            ):
                return find_byte(text, digits_end, end, COLON) < end
    return False


@jit_inline
def _is_year(text: Bytes, digits_end: int, end: int) -> bool:
    """Return whether the four digits before `digits_end` are a year rather than a row number."""
    separator = get_byte(text, digits_end, end)
    if separator in (MINUS, SLASH, DOT, UNDERSCORE) or separator > 127:
        return True
    month, month_end = parse_integer(text, digits_end + 1, end)
    return 0 < month <= 12 and get_byte(text, month_end, end) == separator


@jit_helper
def _is_year_last_date(text: Bytes, pos: int, end: int) -> bool:
    """Return whether `/02/2024` or similar starts at `pos`, unlike in an IP address."""
    separator = get_byte(text, pos, end)
    second, pos = _parse_date_field(text, pos, end)
    if separator not in (SLASH, DOT, MINUS) or second < 0 or get_byte(text, pos, end) != separator:
        return False
    year_start = pos + 1 + (get_byte(text, pos + 1, end) == SPACE)
    pos = parse_integer(text, year_start, end)[1]
    is_delimited = get_byte(text, pos, end) not in (DOT, COLON)
    return pos - year_start == 4 or (pos - year_start == 2 and is_delimited)


@jit_helper
def _parse_year_first(text: Bytes, start: int, end: int) -> tuple[int, TimeKind]:
    year, pos = parse_integer(text, start, start + 4)
    month, pos = _parse_date_field(text, pos, end)
    day, pos = _parse_date_field(text, pos, end)
    hour, pos = _parse_date_field(text, pos, end)
    minute, pos = _parse_date_field(text, pos, end)
    second = 0
    if get_byte(text, pos - 3, end) != COLON or get_byte(text, pos, end) == COLON:
        second, pos = _parse_date_field(text, pos, end)
    micros, pos = parse_fraction(text, pos, end)
    if read_word(text, pos + 1, end, 2) | _LOWER_CASE >> 8 in (AM, PM):
        return start, TimeKind.UNPARSED
    time = compute_epoch_us(year, month, day, hour, minute, second)
    if time == NO_TIME:  # eight digits alone are a counter
        is_counter = parse_integer(text, start, end)[1] == start + 8 and min(hour, minute) < 0
        return NO_TIME, TimeKind.UTC if is_counter else TimeKind.IMPOSSIBLE
    offset, time_kind = _parse_utc_offset(text, pos, end)
    return time + micros - offset, time_kind


@jit_helper
def parse_time(text: Bytes, pos: int, end: int) -> tuple[int, TimeKind]:
    """Parse the Unix time or the date and time that starts with the digit at `pos`."""
    value, digits_end = parse_integer(text, pos, end)
    digits = digits_end - pos
    if digits <= 4 and value > 0:
        limit, separator = min(end, pos + MAX_TIMESTAMP_BYTES), get_byte(text, digits_end, end)
        is_day = digits <= 2 and _is_year_last_date(text, digits_end, end)
        month_pos = digits_end + 1
        has_month = is_letter(get_byte(text, month_pos, end)) and _is_month(text, month_pos, end)
        has_month &= separator == MINUS or (digits <= 2 and separator != COMMA)
        if (is_day or has_month) and find_byte(text, digits_end, limit, COLON) < limit:
            return pos, TimeKind.UNPARSED
    is_date = digits in (8, 14, 17) or (digits == 4 and _is_year(text, digits_end, end))
    if is_date and parse_integer(text, pos, pos + 2)[0] in (19, 20):
        return _parse_year_first(text, pos, end)
    return parse_epoch(text, pos, end), TimeKind.EPOCH


@jit_helper
def find_first_time(
    text: Bytes, pos: int, stop: int, end: int, accepts_epoch: bool
) -> tuple[int, TimeKind]:
    """Parse the first timestamp in the span that starts at a word boundary before `stop`."""
    while pos < stop:
        if is_digit(get_byte(text, pos, end)):
            time, time_kind = parse_time(text, pos, end)
            is_accepted = accepts_epoch or time_kind != TimeKind.EPOCH
            if (time != NO_TIME and is_accepted) or time_kind == TimeKind.IMPOSSIBLE:
                return time, time_kind
        elif is_letter(get_byte(text, pos, end)) and _is_month_first_date(text, pos, end):
            return pos, TimeKind.UNPARSED
        while is_digit(get_byte(text, pos, end)) or is_letter(get_byte(text, pos, end)):
            pos += 1
        pos += 1
    return NO_TIME, TimeKind.UTC


@jit_helper
def skip_fields(text: Bytes, pos: int, end: int, field_count: int) -> int:
    """Return the offset after `field_count` commas."""
    for _ in range(field_count):
        pos = find_byte(text, pos, end, COMMA) + 1
    return pos


@jit_helper
def parse_gatehouse_time(text: Bytes, pos: int, end: int) -> int:
    """Parse `$PGHP,1,year,month,day,hour,minute,second,millisecond,...`."""
    year, pos = parse_integer(text, skip_fields(text, pos, end, 2), end)
    month, pos = parse_integer(text, pos + 1, end)
    day, pos = parse_integer(text, pos + 1, end)
    hour, pos = parse_integer(text, pos + 1, end)
    minute, pos = parse_integer(text, pos + 1, end)
    second, pos = parse_integer(text, pos + 1, end)
    millisecond = min(max(parse_integer(text, pos + 1, end)[0], 0), 999)
    time = compute_epoch_us(year, month, day, hour, minute, second)
    return time if time == NO_TIME else time + millisecond * 1000


@jit_helper
def parse_gps_time(text: Bytes, start: int, end: int, is_rmc: bool) -> int:
    """Parse the time of an RMC sentence with a valid fix, or of a ZDA sentence."""
    hhmmss, pos = parse_integer(text, skip_fields(text, start, end, 1), end)
    micros, pos = parse_fraction(text, pos, end)
    if is_rmc:
        ddmmyy = parse_integer(text, skip_fields(text, start, end, 9), end)[0]
        if get_byte(text, pos + 1, end) != ACTIVE:
            return NO_TIME
        day, month, year = ddmmyy // 10_000, ddmmyy // 100 % 100, 1980 + (ddmmyy + 20) % 100
    else:
        day, pos = parse_integer(text, pos + 1, end)
        month, pos = parse_integer(text, pos + 1, end)
        year, pos = parse_integer(text, pos + 1, end)
    time = compute_epoch_us(year, month, day, hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100)
    return time if time == NO_TIME else time + micros
