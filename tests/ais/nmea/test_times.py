"""The choice among a log's clocks, and the checks of them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.ais.nmea.builders import (
    EPOCH,
    append_checksum,
    build_base_station,
    build_moving_report,
    build_sentence,
    build_tag_block,
    decode_chunks,
    decode_lines,
    encode_payload,
    encode_position,
)

REPORT = build_sentence(encode_position())
START = datetime.fromtimestamp(EPOCH, UTC)
GPS_ERA = timedelta(weeks=1024)
NEW_FILE = "\ufeff"


def get_seconds(batch):
    return [time and (time - START).total_seconds() for time in batch.reports["time"]]


def build_gps(time):
    return "$" + append_checksum(f"GPRMC,{time:%H%M%S},A,5430.0,N,00315.0,W,0,0,{time:%d%m%y},,,A")


def build_batch(count, **options):
    messages = [
        {"nmea": [REPORT], "signalpower": -20.5, "rxuxtime": EPOCH + i} for i in range(count)
    ]
    envelope = {"encodetime": "20240101000000", "stationid": "pier", "msgs": messages}
    return json.dumps(envelope, **options).encode()


@pytest.mark.parametrize(
    "line",
    [
        f'2023-11-14 23:13:20,454 - {{"rxtime":"20231114221320","nmea":["{REPORT}"]}}',
        f'{{"toa":{EPOCH}.0,"nmea":["{REPORT}"],"rxtime":"20231114221321"}}',
        f'{{"mmsi":992191234,"timestamp":44,"received_at":{EPOCH},"raw":"{REPORT}"}}',
        f'{{"nmea":"{REPORT}","meta":{{"time":{EPOCH}}}}}',
        f'{{"data":{{"nmea":"{REPORT}"}},"note":"a \\"}}\\" b","time":{EPOCH}}}',
        f"{{'time': '2023-11-14 22:13:20', 'nmea': '{REPORT}'}}",
        f'{EPOCH} {{"rxtime":"19700101000000","nmea":["{REPORT}"]}}',
        json.dumps({"time": EPOCH + 5, "nmea": build_tag_block(f"c:{EPOCH}") + REPORT}),
        json.dumps({"time": EPOCH, "nmea": REPORT}).replace("!", "\\u0021"),
        f'"{REPORT}\\r\\n",14/11/2023 22:13:20.000',
        f"{REPORT},2023-11-14,22:13:20",
        f"{REPORT}\tTue Nov 14 22:13:20 2023",
        f"{REPORT} rssi=-80 time=2023-11-14T22:13:20Z",
        f"{EPOCH},{REPORT},2023-11-14 23:13:20",
        f"{EPOCH},{REPORT},20121399",
        f"992191234,2023-11-14 22:13:20,{REPORT}",
        f"10.0.0.12:4001 2023-11-14 22:13:20 {REPORT}",
        build_tag_block("c:20231114221320") + REPORT,
        b"\0" * 100_000 + f"{EPOCH},{REPORT}".encode(),
        f"{EPOCH + 9},{REPORT[:20]}\0\0\0{EPOCH},{REPORT}",
    ],
    ids=lambda line: str(line)[:40],
)
def test_most_trustworthy_time_on_the_line(line):
    assert get_seconds(decode_lines(line)) == [0]


def test_screen_output_is_in_utc():
    annotation = "MSG: 1, MMSI: 992191234, signalpower: -11.3198, timestamp: 20231114221320, ID: 7"
    line = f"Nov 14 23:13:20 pi AIS-catcher[58]: {REPORT} ( {annotation})"
    reports = decode_lines(line, timezone="Europe/Paris").reports
    assert reports.select("time", "station", "signal_dbm").rows() == [(START, "7", -11.3198)]


@pytest.mark.parametrize("line", [f"{EPOCH} {REPORT} {REPORT}", f'"{REPORT}\\n{REPORT}",{EPOCH}'])
def test_sentences_share_their_line_time(line):
    assert get_seconds(decode_lines(line)) == [0, 0]


@pytest.mark.parametrize("options", [{}, {"separators": ",:"}, {"indent": 0}, {"indent": 2}])
@pytest.mark.parametrize(("count", "chunk_bytes"), [(3, 7), (1000, 50_000)])
def test_each_message_of_a_json_batch_has_its_own_time(options, count, chunk_bytes):
    text = build_batch(count, **options)
    batch = decode_chunks(text[i : i + chunk_bytes] for i in range(0, len(text), chunk_bytes))
    assert get_seconds(batch) == list(range(count))
    assert batch.reports.select("station", "signal_dbm").unique().rows() == [("pier", -20.5)]


def test_truncated_json_does_not_time_the_next_line():
    lines = f'{{"time":{EPOCH},"nmea":["!AIVDM,1', f'{{"nmea":["{REPORT}"]}}'
    assert get_seconds(decode_lines(*lines)) == [None]


class TestGpsRollover:
    gps = build_gps(START - GPS_ERA)

    def test_base_station_corrects_it(self):
        assert get_seconds(decode_lines(self.gps, REPORT, build_base_station(START), "")) == [0]

    def test_newer_message_type_corrects_it(self):
        static = build_sentence(encode_payload((24, 6), (0, 2), (211000001, 30), (0, 122)))
        assert get_seconds(decode_lines(self.gps, REPORT, static, "")) == [0]

    def test_year_99_is_not_2099(self):
        time = datetime(2019, 5, 1, tzinfo=UTC)
        assert decode_lines(build_gps(time - GPS_ERA), REPORT).reports["time"].to_list() == [time]

    def test_outdated_base_station_changes_nothing(self):
        lines = build_gps(START), build_base_station(START - GPS_ERA, "AIVDO"), REPORT
        assert get_seconds(decode_lines(*lines)) == [0]

    def test_old_log_after_it_is_unchanged(self):
        old_log = NEW_FILE + self.gps, build_base_station(START - GPS_ERA), REPORT
        batch = decode_lines(self.gps, build_base_station(START), REPORT, *old_log)
        assert get_seconds(batch) == [0, -GPS_ERA.total_seconds()]


def test_own_base_station_is_a_clock_and_a_received_one_is_not():
    three_seconds_later = build_sentence(encode_position(second=23))
    lines = build_base_station(START), REPORT, build_base_station(START, "AIVDO"), REPORT
    assert get_seconds(decode_lines(*lines, three_seconds_later)) == [None, 0, 3]


class TestCounters:
    @pytest.mark.parametrize("rate", [1000, 48_000])
    @pytest.mark.parametrize(
        ("line", "has_time"),
        [
            ("{report},{count}", False),
            ("{count} {report}", False),
            ("{epoch},{report},{count}", True),
            ("{count},{date:%F %T},{report}", True),
        ],
    )
    def test_counter_is_not_a_time(self, rate, line, has_time):
        seconds = [0, 10, 20]
        lines = [
            line.format(
                report=build_moving_report(second),
                count=1_200_000_000 + rate * second,
                epoch=EPOCH + second,
                date=START + timedelta(seconds=second),
            )
            for second in seconds
        ]
        assert get_seconds(decode_lines(*lines)) == (seconds if has_time else [None] * 3)

    def test_utc_seconds_of_moored_ships_expose_it(self):
        lines = [
            f"{build_moving_report(0, 0, second=3 * i % 60)},{1_200_000_000 + 144_017 * i}"
            for i in range(40)
        ]
        assert get_seconds(decode_lines(*lines)) == [None] * 40

    def test_sparse_log_after_a_counter_keeps_its_times(self):
        counted = [f"{build_moving_report(s)},{EPOCH + 48_000 * s}" for s in (0, 10, 20)]
        daily = [f"{build_moving_report(s)},{EPOCH + s}" for s in (0, 86_400)]
        batch = decode_lines(*counted, NEW_FILE + daily[0], daily[1])
        assert get_seconds(batch) == [None, None, None, 0, 86_400]


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_base_station_settles_the_date_order(date_format):
    time = datetime(2024, 5, 1, 6, tzinfo=UTC)
    prefix = time.strftime(f"{date_format} %T ")
    batch = decode_lines(prefix + REPORT, prefix + build_base_station(time), "")
    assert batch.reports["time"].to_list() == [time]


class TestLiveLines:
    time = datetime(2024, 5, 1, 6, tzinfo=UTC)

    def decode_live(self, *prefixes, **options):
        arrival = f"@{self.time.timestamp() + 1:.0f}000"
        batch = decode_lines(*(f"{arrival} {prefix} {REPORT}" for prefix in prefixes), **options)
        return [(time - self.time).total_seconds() for time in batch.reports["time"]]

    @pytest.mark.parametrize(
        "prefix", ["01/05/2024 06:00:00", "05/01/2024 06:00:00", "05/01/2024 08:00:00 +02:00"]
    )
    def test_arrival_settles_the_date_order(self, prefix):
        assert self.decode_live(prefix) == [0]

    @pytest.mark.parametrize("prefix", ["02/03/2020 06:00:00", "2024-13-01 06:00:00"])
    def test_arrival_replaces_an_unusable_time(self, prefix):
        assert self.decode_live(prefix) == [1]

    @pytest.mark.parametrize("timezone", ["UTC", "Europe/Paris"])
    @pytest.mark.parametrize("local", ["08:00", "01:00", "11:30", "06:00"])
    def test_arrival_exposes_a_wrong_zone(self, local, timezone):
        assert self.decode_live(f"2024-05-01 {local}:00", timezone=timezone) == [0]

    def test_replayed_log_keeps_its_times(self):
        prefixes = [f"2024-05-01 04:{minute:02}:00" for minute in range(0, 60, 10)]
        assert self.decode_live(*prefixes) == list(range(-7200, -3600, 600))
