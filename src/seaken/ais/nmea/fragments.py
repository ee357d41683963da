"""Compiled reassembly of sentences into messages of six-bit symbols."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_helper, jit_inline, jit_kernel
from seaken.ais.nmea.byte_parsing import ONES, load_uint64
from seaken.ais.nmea.records import NO_SIGNAL, NO_STATION, NO_TIME, Bytes, Outcome, Record, Records
from seaken.ais.nmea.times import SECOND

MAX_PENDING = 1024
"""Maximum number of incomplete messages. Beyond it, the oldest is rejected as an orphan."""
MAX_SECONDS_APART = 10
MAX_LINES_APART = 5000
MAX_LINES_APART_WITHOUT_TIMES = 20

MAX_SYMBOLS = 80
"""Symbols stored per message: 71 for the longest decoded type, plus padding for wide access."""
ARMOR = np.r_[48:88, 96:120].astype(np.uint8)
"""The ASCII character that encodes each six-bit symbol."""
_HIGH_BITS = ONES << np.uint64(7)

type Indices = NDArray[np.int32]


@jit_helper
def _find_last_fragment(sentences: Records, index: int) -> int:
    while sentences[index]["next"] >= 0:
        index = sentences[index]["next"]
    return index


@jit_helper
def _is_next_fragment(first: Record, last: Record, fragment: Record) -> bool:
    """Return whether `fragment` continues the message with fragments `first` to `last`."""
    if fragment.link != first.link or fragment.number != last.number + 1:
        return False
    if fragment.sender != first.sender:
        return False
    is_grouped = fragment.group >= 0 and first.group >= 0
    if is_grouped and fragment.group != first.group:
        return False
    # Often only the first fragment has metadata; the others are linked by group or adjacency.
    is_linked = is_grouped or fragment.sender != 0 or fragment.line - last.line <= 1
    if fragment.station != first.station and not (is_linked and fragment.station == NO_STATION):
        return False
    if first.time == NO_TIME or fragment.time == NO_TIME:
        max_lines = MAX_LINES_APART if is_grouped else MAX_LINES_APART_WITHOUT_TIMES
        return fragment.line - last.line <= max_lines
    return abs(fragment.time - first.time) <= MAX_SECONDS_APART * SECOND


@jit_helper
def _find_message(
    sentences: Records, pending: Indices, pending_count: int, fragment: Record
) -> int:
    """Return the index in `pending` of the unique message that `fragment` continues, or -1."""
    slot = -1
    for candidate in range(pending_count):
        first: Record = sentences[pending[candidate]]
        if first.link == fragment.link:
            last = sentences[_find_last_fragment(sentences, pending[candidate])]
            if _is_next_fragment(first, last, fragment):
                if slot >= 0 and first.station != sentences[pending[slot]]["station"]:
                    return -1
                slot = candidate
    return slot


@jit_helper
def _remove_pending(pending: Indices, pending_count: int, slot: int) -> int:
    for next_slot in range(slot + 1, pending_count):
        pending[next_slot - 1] = pending[next_slot]
    return pending_count - 1


@jit_helper
def _discard_message(sentences: Records, pending: Indices, pending_count: int, slot: int) -> int:
    index = pending[slot]
    while index >= 0:
        sentences[index]["outcome"] = Outcome.ORPHAN
        index = sentences[index]["next"]
    return _remove_pending(pending, pending_count, slot)


@jit_helper
def _open_message(sentences: Records, pending: Indices, pending_count: int, index: int) -> int:
    """Add a pending message, evicting any with the same link, sender, station and group."""
    new: Record = sentences[index]
    for slot in range(pending_count):
        old: Record = sentences[pending[slot]]
        is_same_source = old.sender == new.sender and old.station == new.station
        if is_same_source and old.link == new.link and old.group == new.group:
            pending_count = _discard_message(sentences, pending, pending_count, slot)
            break
    if pending_count == MAX_PENDING:
        pending_count = _discard_message(sentences, pending, pending_count, 0)
    pending[pending_count] = index
    return pending_count + 1


@jit_inline
def _flag_bytes_from(word: np.uint64, lowest: int) -> np.uint64:
    """Set the high bit of each ASCII byte of `word` that is at least `lowest`."""
    return (word + ONES * np.uint64(128 - lowest)) & _HIGH_BITS


@jit_inline
def _decode_armor(text: Bytes, pos: int, count: int, symbols: Bytes, row: int, column: int) -> bool:
    """Decode up to eight of `count` characters, padded with zeros. Return if all are legal."""
    mask = ~np.uint64(0) >> np.uint64(64 - 8 * min(count, 8))
    word = load_uint64(text, pos) & mask | ONES * np.uint64(48) & ~mask
    is_lower = _flag_bytes_from(word, 48) ^ _flag_bytes_from(word, 88)
    is_upper = _flag_bytes_from(word, 96) ^ _flag_bytes_from(word, 120)
    decoded = (word - ONES * np.uint64(48) - (is_upper >> np.uint64(4))) & ONES * np.uint64(63)
    for offset in range(8):
        symbols[np.uint64(row), np.uint64(column) + np.uint64(offset)] = decoded >> np.uint64(
            8 * offset
        )
    return bool((is_lower | is_upper) & ~word == _HIGH_BITS)


@jit_inline
def _unpack_message(
    text: Bytes, sentences: Records, index: int, messages: Records, symbols: Bytes, row: int
) -> None:
    """Write the message whose first fragment is `sentences[index]` to output row `row`."""
    message: Record = messages[row]
    first: Record = sentences[index]
    message.time, message.station, message.own_ship = first.time, first.station, first.own_ship
    message.signal = NO_SIGNAL
    length, fill_bits, is_valid = 0, 0, True
    for offset in range(8):  # a payload may end before its type and part
        symbols[row, offset] = 0
    while index >= 0:
        fragment: Record = sentences[index]
        start: Any = np.int64(fragment.start) + np.int64(fragment.payload_start)
        size: Any = np.int64(fragment.payload_end) - np.int64(fragment.payload_start)
        copy_count: int = min(size, MAX_SYMBOLS - 8 - length)
        for offset in range(0, copy_count, 8):
            remaining = copy_count - offset
            is_valid &= _decode_armor(
                text, start + offset, remaining, symbols, row, length + offset
            )
        length += copy_count
        if message.time == NO_TIME:
            message.time = fragment.time
        if fragment.signal != NO_SIGNAL:
            message.signal = fragment.signal
        fragment.outcome, fragment.message = Outcome.IN_MESSAGE, row
        index, fill_bits = fragment.next, fragment.fill_bits
    message.bits, message.is_valid = 6 * length - fill_bits, is_valid


@jit_kernel
def join_fragments(
    text: Bytes, sentences: Records, pending: Indices, messages: Records, symbols: Bytes
) -> int:
    """Fill `messages` and `symbols` in order of completion, and return the message count.

    Fragments of messages that are still pending keep the outcome FRAGMENT.
    """
    pending_count = message_count = 0
    for index in range(len(sentences)):
        fragment: Record = sentences[index]
        while pending_count and fragment.line - sentences[pending[0]]["line"] > MAX_LINES_APART:
            pending_count = _discard_message(sentences, pending, pending_count, 0)
        if fragment.outcome != Outcome.FRAGMENT:
            continue
        fragment.next, first = -1, index
        if fragment.number > 1:
            slot = _find_message(sentences, pending, pending_count, fragment)
            if slot < 0:
                fragment.outcome = Outcome.ORPHAN
                continue
            first = pending[slot]
            sentences[_find_last_fragment(sentences, first)]["next"] = index
            if fragment.number == fragment.count:
                pending_count = _remove_pending(pending, pending_count, slot)
        elif fragment.count > 1:
            pending_count = _open_message(sentences, pending, pending_count, index)
        if fragment.number == fragment.count:
            _unpack_message(text, sentences, first, messages, symbols, message_count)
            message_count += 1
    return message_count


@jit_kernel
def collect_outcomes(
    sentences: Records,
    message_outcomes: NDArray[np.int8],
    is_last: bool,
    outcomes: NDArray[np.int8],
    totals: NDArray[np.int64],
) -> None:
    """Write and count each sentence's final outcome. If `is_last`, pending ones are orphans."""
    for index in range(len(sentences)):
        sentence: Record = sentences[index]
        outcomes[index] = sentence.outcome
        if sentence.outcome == Outcome.IN_MESSAGE:
            outcomes[index] = message_outcomes[sentence.message]
        elif is_last and sentence.outcome == Outcome.FRAGMENT:
            outcomes[index] = Outcome.ORPHAN
        totals[outcomes[index]] += 1
