"""Sentences inside JSON: each takes the time, station and signal level of its enclosing objects.

An object may share a line with others, or span many lines. The scanner does not require valid
JSON, since loggers prefix, truncate and concatenate it.
"""

import re

import numpy as np

from seaken.ais.compilation import jit_expand, jit_helper, jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import (
    BACKSLASH,
    COLON,
    COMMA,
    OPENING_BRACE,
    QUOTE,
    SPACE,
    find_byte,
    get_byte,
)
from seaken.ais.nmea.named_values import APOSTROPHE, CLOSING_BRACE, UNKNOWN, look_up_key, read_value
from seaken.ais.nmea.records import (
    IN_JSON,
    NO_SIGNAL,
    NO_STATION,
    SENTENCE,
    STARTS_FILE,
    Bytes,
    Outcome,
    Record,
    Records,
    TimeSource,
    clear_metadata,
    get_offsets,
    offer_time,
)
from seaken.ais.nmea.sentences import LINE_FEED, MAX_LINE_BYTES, OBJECT_SEPARATOR
from seaken.ais.nmea.stations import NameTable

MAX_DEPTH = 16
OPENING_BRACKET, CLOSING_BRACKET = b"[]"
SCANNER = np.dtype(
    [(name, "i8") for name in ("depth", "quote", "last_byte", "line", "key_start", "key_end")]
)

_ESCAPED_CHARACTER = re.compile(rb"\\u00(2[1AaCc4]|3[A-Fa-f]|[46]0)")
_OPEN_INDENTED_OBJECT = re.compile(rb'\{\s*?\n(?:[ \t]*["\]][^}\n]*\n)*[^\n]*')


def normalize_json(buffer: bytearray, start: int, size: int) -> int:
    """Unescape sentences and make each object of an array a record. Return the new `size`."""
    if buffer.find(BACKSLASH, start, size) >= 0:
        data = _ESCAPED_CHARACTER.sub(lambda match: bytes([int(match[1], 16)]), buffer[start:size])
        size = start + len(data)
        buffer[start:size] = data
    text = np.frombuffer(buffer, np.uint8)[start:size]
    commas = np.flatnonzero(text[:-2] == CLOSING_BRACE) + 1
    commas = commas[text[commas] == COMMA]
    following = text.take(commas + 1 + (text[commas + 1] == SPACE), mode="clip")
    text[commas[following == OPENING_BRACE]] = OBJECT_SEPARATOR
    return size


def find_open_object(buffer: bytearray, start: int, size: int) -> int:
    """Return the offset of the line that opens an unfinished multi-line object, or `size`."""
    brace = buffer.rfind(OPENING_BRACE, max(start, size - MAX_LINE_BYTES // 2), size)
    if brace < 0 or not _OPEN_INDENTED_OBJECT.fullmatch(buffer, brace, size):
        return size
    ends = (buffer.rfind(end, start, brace) for end in (LINE_FEED, OBJECT_SEPARATOR))
    line_start = max(start - 1, *ends) + 1
    return size if size - line_start > MAX_LINE_BYTES else line_start


class JsonScanner:
    """The objects that are open between chunks."""

    def __init__(self) -> None:
        self._state = np.zeros(1, SCANNER)
        self._objects = np.zeros(MAX_DEPTH + 1, SENTENCE)

    @property
    def is_inside_object(self) -> bool:
        return bool(self._state["depth"][0])

    def read_objects(self, text: Bytes, sentences: Records, stations: NameTable) -> None:
        """Set IN_JSON and the metadata of the sentences that are inside objects."""
        _scan_records(text, sentences, self._state, self._objects, stations)


@jit_inline
def _inherit_metadata(target: Record, source: Record, time_source: TimeSource) -> None:
    """Copy from `source` the values that `target` lacks."""
    if not TimeSource.NESTED_KEY <= target.time_source <= TimeSource.RECEIVER_EPOCH:
        offer_time(target, source.time, source.time_kind, time_source)
    if target.station == NO_STATION:
        target.station = source.station
    if target.signal == NO_SIGNAL:
        target.signal = source.signal


@jit_helper
def _apply_objects(objects: Records, depth: int, outer: int, sentences: Records, stop: int) -> None:
    """Give the objects deeper than `outer` to their sentences, from `next` up to `stop`."""
    for level in range(min(depth, MAX_DEPTH), outer, -1):
        enclosing: Record = objects[level]
        for index in range(enclosing.next, stop):
            if sentences[index]["flags"] & IN_JSON:
                _inherit_metadata(sentences[index], enclosing, enclosing.time_source)


@jit_inline
def _continues_object(text: Bytes, record: Record, state: Record) -> bool:
    """Return whether a new line belongs to the open objects, and not after a truncated one."""
    start, _, _, end = get_offsets(record)
    first = get_byte(text, start, end)
    is_inner = first <= SPACE or first in (QUOTE, COMMA, CLOSING_BRACE, CLOSING_BRACKET)
    is_expected = state.last_byte in (COMMA, COLON, OPENING_BRACE, OPENING_BRACKET)
    return (is_inner or is_expected) and not (state.quote or record.flags & STARTS_FILE)


@jit_inline
def _find_string_end(text: Bytes, pos: int, end: int, quote: int) -> int:
    """Return the offset of the next `quote` that is not escaped, or `end`."""
    while True:
        close = find_byte(text, pos, end, quote)
        escape = close
        while escape > pos and get_byte(text, escape - 1, end) == BACKSLASH:
            escape -= 1
        if close == end or (close - escape) % 2 == 0:
            return close
        pos = close + 1


@jit_expand
def _scan_record(
    text: Bytes,
    sentences: Records,
    index: int,
    state: Record,
    objects: Records,
    stations: NameTable,
) -> None:
    record: Record = sentences[index]
    pos, delimiter, _, end = get_offsets(record)
    depth, quote, last_byte = state.depth, state.quote, state.last_byte
    state.key_start = state.key_end = pos
    while pos < end:
        value = get_byte(text, pos, end)
        if quote:
            state.key_end = _find_string_end(text, pos, end, quote)
            record.flags |= IN_JSON * (pos <= delimiter < state.key_end)
            pos = state.key_end
            quote *= pos == end
        elif value == OPENING_BRACE:
            depth += 1
            opened: Record = objects[min(depth, MAX_DEPTH)]
            clear_metadata(opened)
            opened.next = index + (record.flags & IN_JSON != 0)
            opened.flags = last_byte == COLON  # a key's value, not an array's element
        elif depth and value == COLON:
            key = look_up_key(text, state.key_start, state.key_end)
            if key != UNKNOWN:
                read_value(text, pos + 1, end, key, objects[min(depth, MAX_DEPTH)], stations)
        elif depth and value == CLOSING_BRACE:
            _apply_objects(objects, depth, depth - 1, sentences, index + 1)
            if 1 < depth <= MAX_DEPTH and objects[depth]["flags"]:
                _inherit_metadata(objects[depth - 1], objects[depth], TimeSource.NESTED_KEY)
            depth -= 1
        elif depth and value in (QUOTE, APOSTROPHE):
            quote, state.key_start = value, pos + 1
        last_byte = value if value > SPACE and not quote else last_byte
        pos += 1
    state.depth, state.quote, state.last_byte = depth, quote, last_byte


@jit_kernel
def _scan_records(
    text: Bytes, sentences: Records, states: Records, objects: Records, stations: NameTable
) -> None:
    state: Record = states[0]
    for index in range(len(sentences)):
        record: Record = sentences[index]
        if record.line != state.line and not _continues_object(text, record, state):
            _apply_objects(objects, state.depth, 0, sentences, index)
            state.depth = state.quote = state.last_byte = 0
        state.line = record.line
        if record.outcome != Outcome.TOO_LONG:
            _scan_record(text, sentences, index, state, objects, stations)
    _apply_objects(objects, state.depth, 0, sentences, len(sentences))
    for level in range(len(objects)):
        objects[level]["next"] = 0
