import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import MappingProxyType

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from seaken.ais.nmea import decoder
from seaken.ais.nmea.encode import encode_log
from seaken.ais.nmea.fragments import MAX_PENDING
from seaken.ais.nmea.sentences import MAX_LINE_BYTES
from seaken.errors import SeakenError
from seaken.tabular.times import parse_timestamp
from tests.ais.nmea.builders import (
    EPOCH,
    append_checksum,
    build_mixed_log,
    build_sentence,
    build_tag_block,
    build_voyage,
    decode_chunks,
    decode_lines,
    encode_payload,
    encode_position,
)

REPORT = build_sentence(encode_position())
TIMESTAMP = datetime.fromtimestamp(EPOCH, UTC)
GPS = "$" + append_checksum("GNRMC,221320.00,A,5430.0,N,00315.0,W,0,0,141123,,,A")


def get_destinations(batch):
    return dict(batch.vessels.select("mmsi", "destination").rows())


def test_position_report():
    (row,) = decode_lines(REPORT).reports.rows()
    assert row[:10] == (None, 211000001, 54.5, -3.25, 12.3, 45.6, 78, 5, 1, "A")
    assert row[10:] == (False, False, None, None, None, None)


def test_static_data():
    (row,) = decode_lines(*build_voyage(211000002, "OSLO")).vessels.rows()
    assert row == (
        211000002,
        "MADE UP",
        9000001,
        "CALL",
        70,
        120,
        17,
        7.5,
        "OSLO",
        "05-17 06:30",
        None,
        None,
    )


def test_repeated_and_own_ship():
    batch = decode_lines(
        build_sentence(encode_position(repeat=1)), build_sentence(encode_position(), name="BSVDO")
    )
    assert batch.reports.select("repeated", "own_ship").rows() == [(True, False), (False, True)]


def test_not_available_is_null():
    batch = decode_lines(build_sentence(encode_position(sog=1023, cog=3600, heading=511)))
    assert batch.reports.select("sog", "cog", "heading").row(0) == (None, None, None)


@pytest.mark.parametrize(
    ("sog", "cog", "expected"), [(63, 511, (None, None)), (62, 359, (62, 359))]
)
def test_message_27_has_its_own_sentinels(sog, cog, expected):
    head = [(27, 6), (3, 2), (211000001, 30), (0, 2), (1, 4), (-600, 18), (1200, 17)]
    reports = decode_lines(
        build_sentence(encode_payload(*head, (sog, 6), (cog, 9), (0, 2)))
    ).reports
    assert reports.select("lat", "lon", "sog", "cog").row(0) == (2, -1, *expected)


@pytest.mark.parametrize(
    ("lines", "station"),
    [
        ([build_tag_block(f"s:north,c:{EPOCH}") + REPORT], "north"),
        ([build_tag_block(f"c:{EPOCH}000") + REPORT], None),
        ([build_tag_block("s:north") + build_tag_block(f"c:{EPOCH}") + REPORT], "north"),
        ([f"\\g:1-1-9,{append_checksum(f'c:{EPOCH}')}\\{REPORT}"], None),
        ([build_tag_block(f"c:{EPOCH},s:north"), REPORT], "north"),
        ([f"2020-01-01 00:00:00 {build_tag_block(f's:north,c:{EPOCH}')}{REPORT}"], "north"),
        ([f"{EPOCH} {build_tag_block('s:north')}{REPORT}"], "north"),
        ([f"{EPOCH},{REPORT}"], None),
        ([f"{EPOCH}.000 {REPORT}"], None),
        ([f"{EPOCH}000000000\t{REPORT}"], None),
        ([f"{EPOCH}000;N;{REPORT}"], None),
        ([f"2023-11-14 22:13:20, {REPORT}"], None),
        ([f"[2023/11/14 23:13:20 +0100] {REPORT}"], None),
        ([f"20231114221320{REPORT}"], None),
        ([f"20231114_221320 {REPORT}"], None),
        ([f"14/11/2023 22:13:20;{REPORT}"], None),
        ([f"11/14/2023 10:13:20 PM {REPORT}"], None),
        ([f"14-Nov-2023 22:13:20 {REPORT}"], None),
        ([f"\ufeff{EPOCH},{REPORT}"], None),
        ([f'\ufeff{{"station_id":7,"rxtime":"20231114221320","nmea":["{REPORT}"]}}'], "7"),
        ([f'{{"timestamp": {EPOCH}, "nmea": "{REPORT}"}}'], None),
        ([f'{{"nmea": "{REPORT}", "time": "2023-11-14T22:13:20Z"}}'], None),
        ([f"2023-11-14 23:13:20 CET {REPORT}"], None),
        ([f"14.11.2023;17:13:20 EST {REPORT}"], None),
        ([f"2023-11-14 22:13:20 -85 {REPORT}"], None),
        ([f"2023-11-14 10:13:20 pm {REPORT}"], None),
        ([f"2023-Nov-14 22:13:20 {REPORT}"], None),
        ([f"Nov 14, 2023 10:13:20 PM {REPORT}"], None),
        ([f"Tue Nov 14 23:13:20 CET 2023 {REPORT}"], None),
        ([f'2001,2023-11-14 22:13:20,"{REPORT}"'], None),
        ([f"2001,11/14/2023 22:13:20,{REPORT}"], None),
        ([f'"{REPORT}","{EPOCH}"'], None),
        ([f"{REPORT},{EPOCH}"], None),
        ([f"{REPORT},x12,s2345,d-098,T33.7,r003669901,{EPOCH}"], "r003669901"),
        (
            ["$" + append_checksum("PGHP,1,2023,11,14,22,13,20,0,219,,2190001,1,00"), REPORT],
            "2190001",
        ),
        ([GPS, REPORT], None),
        (["$" + append_checksum("GPZDA,221320.00,14,11,2023,00,00"), REPORT], None),
        ([f'{{"class":"AIS","nmea":["{REPORT}"],"rxtime": "20231114221320"}}'], None),
        ([f'2023-11-14T22:13:20.000Z,AIS,"UDP port:6039","{REPORT}"'], None),
        ([f"@{EPOCH}000 {REPORT}"], None),
        ([f"@1800000000000 {build_tag_block(f'c:{EPOCH}')}{REPORT}"], None),
    ],
)
def test_time_and_station_formats(lines, station):
    assert decode_lines(*lines).reports.select("time", "station").rows() == [(TIMESTAMP, station)]


@pytest.mark.parametrize("prefix", ["2023-11-14 22:13", "2023-11-14T23:13+01:00", "11/14/23 22:13"])
def test_timestamps_truncated_to_minutes(prefix):
    assert decode_lines(f"{prefix},{REPORT}").reports["time"].to_list() == [
        TIMESTAMP.replace(second=0)
    ]


@pytest.mark.parametrize("prefix", ["2001,", "Nov 14 22:13:20 pi ais[2012]: "])
def test_non_date_prefix_keeps_report(prefix):
    assert decode_lines(prefix + REPORT).reports["time"].to_list() == [None]


def test_lines_per_batch_are_bounded(monkeypatch):
    monkeypatch.setattr(decoder, "CHUNK_LINES", 200)
    batches = list(decoder.NmeaDecoder().iter_batches((REPORT + "\n" * 1000).encode() * 2))
    assert max(batch.counts.read for batch in batches) <= 200
    assert sum(batch.counts.read for batch in batches) == 2000
    assert sum(batch.reports.height for batch in batches) == 2


def test_metadata_line_applies_to_one_message():
    prefix = "$" + append_checksum("PGHP,1,2023,11,14,22,13,20,0,219,,2190001,1,00")
    assert decode_lines(prefix, REPORT, REPORT).reports["station"].to_list() == ["2190001", None]


def test_ambiguous_date_order_raises():
    with pytest.raises(SeakenError, match="day/month or month/day"):
        decode_lines(f"01/02/2024 10:00:00 {REPORT}")


@pytest.mark.parametrize("lines_per_chunk", [1, 100])
def test_local_times_across_dst_end(lines_per_chunk):
    local_times = ["01:59", "02:30", "02:59", "02:00", "02:30", "03:00"]
    lines = [f"2023-10-29 {local_time}:00, {REPORT}\n".encode() for local_time in local_times]
    chunks = [
        b"".join(lines[start : start + lines_per_chunk]) for start in range(0, 6, lines_per_chunk)
    ]
    times = decode_chunks(chunks, timezone="Europe/Paris").reports["time"].dt.strftime("%H:%M")
    assert times.to_list() == ["23:59", "00:30", "00:59", "01:00", "01:30", "02:00"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (REPORT.replace(",A,", ",B,"), "bad checksum"),
        (REPORT[:30], "cut line"),
        (REPORT[:-1], "cut line"),
        (build_sentence(encode_position()[:22]), "payload too short"),
        (build_sentence(""), "payload too short"),
        (build_sentence(encode_position(), count=0), "malformed sentence"),
        (build_sentence(encode_position().replace("0", "X")), "malformed sentence"),
        (build_sentence(encode_position(lat=91, lon=181)), "no position"),
        (build_sentence(encode_position(mmsi=0)), "no MMSI"),
        (build_sentence(encode_payload((8, 6), (0, 162))), "other message type"),
        (build_voyage(211000002, "OSLO")[0], "orphan fragment"),
        (build_voyage(211000002, "OSLO")[1], "orphan fragment"),
        (build_tag_block(f"s:north,c:{EPOCH}")[:-6] + REPORT, "bad tag block"),
        (build_tag_block(f"c:{EPOCH}").replace("17", "18") + REPORT, "bad tag block"),
        (f"2023-13-14 22:13:20 {REPORT}", "impossible time"),
        (b"\x00\xff\xfe!\x80$\\", "not an AIS sentence"),
        (f"# {REPORT}", "not an AIS sentence"),
        (" \r", "blank line"),
        pytest.param("x" * MAX_LINE_BYTES + REPORT, "line too long", id="long"),
    ],
)
def test_only_the_invalid_line_is_rejected(line, reason):
    batch = decode_lines(REPORT, line, REPORT)
    assert len(batch.reports) == 2
    assert batch.counts.rejected == {reason: 1}
    assert batch.rejected.select("line", "reason").rows() == [(2, reason)]


@pytest.mark.parametrize(
    "text",
    [
        build_sentence(encode_position(), channel=""),
        build_sentence(encode_position() + "0" * 90, fill=4),
        build_sentence(encode_position(), 2, 1, 4) + "\n" + build_sentence("", 2, 2, 4),
        REPORT + "\r\r\n",
        REPORT[:-2] + REPORT[-2:].lower(),
        "$" + REPORT[1:],
    ],
)
def test_unusual_valid_sentences(text):
    batch = decode_lines(text)
    assert_frame_equal(batch.reports, decode_lines(REPORT).reports)
    assert not batch.counts.rejected


@pytest.mark.parametrize("separator", ["\r", ""])
def test_sentences_without_a_line_feed_between(separator):
    assert (
        len(
            decode_lines(
                separator.join([build_tag_block(f"c:{EPOCH}") + REPORT] * 3)
            ).reports.drop_nulls("time")
        )
        == 3
    )


class TestFragments:
    one, other = build_voyage(211000001, "OSLO"), build_voyage(211000002, "RIGA")
    both = MappingProxyType({211000001: "OSLO", 211000002: "RIGA"})

    def test_interleaved_stations(self):
        a, b = build_tag_block(f"s:a,c:{EPOCH}"), build_tag_block(f"s:b,c:{EPOCH}")
        lines = a + self.one[0], b + self.other[0], a + self.one[1], b + self.other[1]
        assert get_destinations(decode_lines(*lines)) == self.both

    @pytest.mark.parametrize("station", ["", ",pier"])
    def test_interleaved_senders(self, station):
        a, b = (f"@{EPOCH}000,192.0.2.1:{port}{station} " for port in (4001, 4002))
        lines = a + self.one[0], b + self.other[0], a + self.one[1], b + self.other[1], a + REPORT
        batch = decode_lines(*lines)
        assert get_destinations(batch) == self.both
        assert batch.reports.select("time", "station").rows() == [(TIMESTAMP, station[1:] or None)]

    def test_interleaved_channels(self):
        other = build_voyage(211000002, "RIGA", channel="B")
        assert (
            get_destinations(decode_lines(self.one[0], other[0], self.one[1], other[1]))
            == self.both
        )

    def test_interleaved_groups_that_name_the_station_once(self):
        first_fragments = (
            build_tag_block("g:1-2-1,s:a") + self.one[0],
            build_tag_block("g:1-2-2,s:b") + self.other[0],
        )
        second_fragments = (
            build_tag_block("g:2-2-1") + self.one[1],
            build_tag_block("g:2-2-2") + self.other[1],
        )
        assert get_destinations(decode_lines(*first_fragments, *second_fragments)) == self.both

    def test_orphan_does_not_affect_next_message(self):
        assert get_destinations(decode_lines(self.one[0], *self.other)) == {211000002: "RIGA"}

    @pytest.mark.parametrize(
        "lines",
        [
            (build_tag_block("s:a") + one[0], build_tag_block("s:b") + other[1]),
            (build_tag_block(f"c:{EPOCH}") + one[0], build_tag_block(f"c:{EPOCH + 60}") + other[1]),
            (one[0], *[REPORT] * 30, other[1]),
            (
                build_tag_block("g:1-2-1,s:a") + one[0],
                build_tag_block("g:1-2-1,s:b") + other[0],
                build_tag_block("g:2-2-1") + one[1],
            ),
        ],
    )
    def test_unrelated_fragments_are_not_joined(self, lines):
        assert decode_lines(*lines).vessels.is_empty()

    def test_pending_messages_are_bounded(self):
        tag_blocks = [build_tag_block(f"s:{n},c:{EPOCH}") for n in range(MAX_PENDING + 5)]
        batch = decode_lines(*(prefix + fragment for fragment in self.one for prefix in tag_blocks))
        assert len(batch.vessels) == MAX_PENDING
        assert batch.counts.rejected == {"orphan fragment": 10}


LOG = "\n".join(build_mixed_log() * 2).encode()


@given(st.lists(st.integers(0, len(LOG)), max_size=8))
def test_output_is_independent_of_chunking(offsets):
    bounds = [0, *sorted(offsets), len(LOG)]
    split = decode_chunks([LOG[a:b] for a, b in pairwise(bounds)])
    expected = decode_lines(LOG)
    assert split.counts == expected.counts
    assert (len(expected.reports), len(expected.vessels)) == (32, 4)
    for table in ("reports", "vessels", "others"):
        assert_frame_equal(getattr(split, table), getattr(expected, table))


def test_overlong_line_across_chunks_is_rejected_once():
    batch = decode_chunks([b"x" * 100_000] * 20 + [b"\n" + REPORT.encode()])
    assert (batch.counts.read, len(batch.reports)) == (2, 1)


reports = st.fixed_dictionaries(
    {
        "time": st.none()
        | st.integers(0, 10**9).map(lambda ms: TIMESTAMP + timedelta(milliseconds=ms)),
        "mmsi": st.integers(1, 969_999_999),
        "lat": st.integers(-54_000_000, 54_000_000).map(lambda raw: raw / 600_000),
        "lon": st.integers(-108_000_000, 108_000_000).map(lambda raw: raw / 600_000),
        "sog": st.none() | st.integers(0, 1022).map(lambda raw: raw / 10),
        "cog": st.none() | st.integers(0, 3599).map(lambda raw: raw / 10),
        "heading": st.none() | st.integers(0, 359),
        "message_type": st.sampled_from([1, 2, 3, 18, 19]),
        "repeated": st.booleans(),
        "own_ship": st.booleans(),
        "station": st.none() | st.text("abc019-", min_size=1, max_size=9),
    }
)


@given(st.lists(reports, min_size=1, max_size=10))
def test_encode_then_decode(rows):
    sent = pl.DataFrame(rows).sort("time", maintain_order=True)
    assert decode_lines(encode_log(sent)).reports.select(sent.columns).rows() == sent.rows()


def test_fuzz_with_bounds_checks(tmp_path):
    """Numba reads NUMBA_BOUNDSCHECK at import, so the fuzzer runs in a subprocess."""
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.ais.nmea.fuzz", "5000"]
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


TIME_FORMATS = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %I:%M:%S %p",
    "%Y%m%d%H%M%S",
    "%Y%m%d_%H%M%S",
    "%Y-%b-%d %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%d %B %Y %H:%M:%S",
    "%b %d, %Y %I:%M:%S %p",
    "%a %b %d %H:%M:%S %Y",
]


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 12, 30)),
    st.sampled_from(TIME_FORMATS),
    st.sampled_from(["{},{}", "[{}] {}", "{}\t{}", '"{}";"{}"', "17,{} {}"]),
)
def test_timestamp_formats_round_trip(timestamp, time_format, line):
    prefix, expected = timestamp.strftime(time_format), timestamp.replace(microsecond=0, tzinfo=UTC)
    assert decode_lines(line.format(prefix, REPORT)).reports["time"].to_list() == [expected]
    assert parse_timestamp(prefix) == expected
