"""The passes that give each sentence its UTC time, station and signal level."""

import numpy as np

from seaken.ais.nmea.clock_faults import (
    MAX_SAMPLE_ROWS,
    CounterDetector,
    Integers,
    RolloverCorrector,
    find_file_starts,
    read_base_station_times,
    refine_clock_times,
    select_messages,
)
from seaken.ais.nmea.context import CLOCK_MAX_LINES, apply_context, create_context
from seaken.ais.nmea.fields import Rows
from seaken.ais.nmea.json_objects import JsonScanner
from seaken.ais.nmea.line_fields import read_arrivals, read_prefixes, read_trailers
from seaken.ais.nmea.records import (
    HAS_ARRIVAL,
    HAS_PREFIX,
    HAS_TAG_BLOCK,
    HAS_TRAILER,
    IS_CONTEXT,
    IS_OWN_CLOCK,
    NO_STATION,
    NO_TIME,
    SHARES_LINE,
    Bytes,
    Outcome,
    Records,
    TimeKind,
    TimeSource,
    summarize_times,
)
from seaken.ais.nmea.stations import Stations
from seaken.ais.nmea.tag_blocks import read_tag_blocks, read_tag_dates
from seaken.ais.nmea.time_resolution import TimeResolver
from seaken.tabular.times import TimeParser


class MetadataReader:
    """Runs the passes that a chunk's flags call for, and keeps their state between chunks."""

    def __init__(self, time_parser: TimeParser) -> None:
        self.stations = Stations()
        self._resolver, self._json = TimeResolver(time_parser), JsonScanner()
        self._context, self._has_context = create_context(), False
        self._counters = {
            TimeSource.TRAILER: CounterDetector(),
            TimeSource.PREFIX: CounterDetector(),
        }
        self._rollover = RolloverCorrector()

    def read_lines(self, text: Bytes, sentences: Records, flags: int, has_json: bool) -> None:
        """Read the metadata on each sentence's own line. `flags` is the union of their flags."""
        if flags & HAS_TAG_BLOCK and read_tag_blocks(text, sentences, self.stations.table):
            read_tag_dates(text, sentences)
        if has_json or self._json.is_inside_object:
            self._json.read_objects(text, sentences, self.stations.table)
        self._read_line_fields(text, sentences, flags)

    def resolve_chunk(self, text: Bytes, all_sentences: Records, first: int, flags: int) -> None:
        """After `read_lines`, complete `all_sentences[first:]` with what other lines say."""
        sentences = all_sentences[first:]
        file_starts = find_file_starts(sentences, flags)
        arrivals = self._read_arrivals(text, sentences) if flags & HAS_ARRIVAL else None
        max_kind, earliest, first_epoch = summarize_times(sentences)
        if first_epoch >= 0 and self._remove_counters(text, sentences, file_starts, first_epoch):
            max_kind, earliest, _ = summarize_times(sentences)
        self._has_context |= bool(flags & (IS_CONTEXT | SHARES_LINE))
        self._has_context |= bool(flags & IS_OWN_CLOCK) and _read_own_clocks(text, sentences)
        if self._has_context:
            table = self.stations.table
            earliest, uses_own_clock = apply_context(
                text, all_sentences, first, self._context, table
            )
            if uses_own_clock:
                refine_clock_times(text, sentences)
        self.stations.read_new_names(text)
        if arrivals is not None:
            is_unnamed = (sentences["station"] == NO_STATION) & (sentences["number"] == 1)
            sentences["station"][is_unnamed] = arrivals[1, is_unnamed]
            self._resolver.resolve_live_times(text, sentences, arrivals[0])
        self._resolver.resolve_times(text, sentences, max_kind)
        self._rollover.correct_times(text, sentences, file_starts, earliest)

    def awaits_signal(self, sentences: Records) -> bool:
        """Return whether the last of `sentences` is likely to be followed by its signal level."""
        if not len(sentences) or sentences["outcome"][-1] != Outcome.FRAGMENT:
            return False
        return bool(sentences["line"][-1] - self._context["signal_line"][0] <= CLOCK_MAX_LINES)

    def _read_arrivals(self, text: Bytes, sentences: Records) -> Integers:
        """Return two rows: each sentence's arrival time, and its sender's station."""
        arrivals = np.repeat([[NO_TIME], [NO_STATION]], len(sentences), axis=1)
        read_arrivals(text, sentences, self.stations.table, arrivals)
        return arrivals

    def _read_line_fields(
        self, text: Bytes, sentences: Records, flags: int, counter: TimeSource = TimeSource.NONE
    ) -> None:
        """Read prefixes and trailers, without the numbers of `counter` or a later source."""
        if flags & HAS_PREFIX:
            read_prefixes(text, sentences, counter != TimeSource.PREFIX)
        if flags & HAS_TRAILER:
            read_trailers(text, sentences, self.stations.table, counter == TimeSource.NONE)

    def _remove_counters(
        self, text: Bytes, sentences: Records, file_starts: Rows, first_epoch: int
    ) -> bool:
        """Replace each time read from a counter by the line's next best. Return whether any was."""
        is_one_file = not len(file_starts) or file_starts[-1] <= first_epoch
        stop = first_epoch + 4 * MAX_SAMPLE_ROWS if is_one_file else len(sentences)
        has_counter = False
        for source, detector in self._counters.items():
            if not len(sample := _find_epochs(sentences[:stop], first_epoch, source)):
                continue
            is_counter = detector.classify_files(text, sentences, sample, file_starts)
            if is_counter.any():
                rows = _find_epochs(sentences, first_epoch, source)
                rows = rows[is_counter[np.searchsorted(file_starts, rows, "right")]]
                reread, has_counter = sentences[rows], True
                reread["time"], reread["time_kind"] = NO_TIME, TimeKind.UTC
                reread["time_source"] = TimeSource.NONE
                self._read_line_fields(text, reread, HAS_PREFIX | HAS_TRAILER, source)
                sentences[rows] = reread
        return has_counter


def _find_epochs(sentences: Records, start: int, source: TimeSource) -> Rows:
    """Return the rows from `start` on whose time is a bare number from `source`."""
    is_epoch = sentences["time_kind"][start:] == TimeKind.EPOCH.value
    return start + np.flatnonzero(is_epoch & (sentences["time_source"][start:] == source.value))


def _read_own_clocks(text: Bytes, sentences: Records) -> bool:
    """Give each untimed own message 4 or 11 the time that it contains. Return whether any was."""
    rows = select_messages(sentences, np.flatnonzero(sentences["own_ship"]), 4, 11)
    rows = rows[sentences["time_source"][rows] == TimeSource.NONE.value]
    sentences["time"][rows] = times = read_base_station_times(text, sentences[rows])
    sentences["time_source"][rows[times != NO_TIME]] = TimeSource.BASE_STATION
    return bool(len(rows))
