import polars as pl
import pytest

from seaken.audit import presence_table
from seaken.audit.findings import FINDINGS
from seaken.errors import SeakenError
from seaken.geo.geodesy import compute_distance_km
from seaken.pipelines.audit.batch import AuditSetup, audit_ais, run_audit
from seaken.pipelines.execution import mmsi_partitioning
from seaken.pipelines.simulate import simulate_world
from tests.audit.scenes import (
    STATION,
    displace_reports,
    get_timestamp,
    make_track,
    make_traffic,
    select_minutes,
)

REPORTS = pl.concat(
    [
        make_traffic(),
        make_track(1, -30, 5).filter(~select_minutes(60, 120)),
        displace_reports(make_track(200, -30, -5), select_minutes(100, 101), 1.0),
        make_track(300, 0, 190, minutes=(60, 100)),
    ]
).with_columns(pl.col("mmsi") + 512_000_000, name=pl.format("SHIP {}", "mmsi"))


def test_command_ranks_findings_and_lists_skipped_checks(cli, tmp_path):
    REPORTS.write_csv(tmp_path / "sea.csv")
    run = cli("audit", tmp_path / "sea.csv")
    found = pl.read_csv(run.out.encode())
    assert found.columns == [*FINDINGS, "imo", "flag", "ship_type", "ship_type_name", "length_m"]
    assert set(found.select("kind", "name").rows()) == {("silence", "SHIP 1"), ("jump", "SHIP 200")}
    assert found["score"].is_sorted(descending=True)
    assert "Skipped: out_of_range and station_outage (no --station), zone" in run.err


def test_findings_do_not_depend_on_partitioning(monkeypatch):
    expected = audit_ais(REPORTS, STATION)
    monkeypatch.setattr(mmsi_partitioning, "PARTITION_ROWS", 1000)
    assert audit_ais(REPORTS, STATION).equals(expected)
    assert set(expected["kind"]) == {"silence", "jump", "out_of_range"}


def test_spilled_samples_give_the_same_findings_and_tracks(monkeypatch):
    expected = run_audit(REPORTS, AuditSetup.open())
    monkeypatch.setattr(presence_table, "BLOCK_ROWS", 400)
    spilled = run_audit(REPORTS, AuditSetup.open())
    assert len(list(spilled.audit.iter_traffic())) == 2
    assert spilled.findings.drop("score").equals(expected.findings.drop("score"))
    tracks = [run.audit.extract_finding_tracks(run.findings) for run in (spilled, expected)]
    assert tracks[0].equals(tracks[1])


def test_vessels_outside_the_filter_remain_references():
    assert audit_ais(REPORTS, mmsi=[512_000_001])["kind"].to_list() == ["silence"]
    with pytest.raises(SeakenError, match="no ship in the input matches"):
        audit_ais(REPORTS, ship_type=["tanker"])


def test_consecutive_periods_contain_each_finding_once():
    periods = [{"end": get_timestamp(90)}, {"start": get_timestamp(90)}]
    found = [audit_ais(REPORTS, STATION, **period) for period in periods]
    assert [len(findings) for findings in found] == [2, 1]
    assert pl.concat(found).sort("mmsi").equals(audit_ais(REPORTS, STATION).sort("mmsi"))
    with pytest.raises(SeakenError, match="no ship in the input matches --start"):
        audit_ais(REPORTS, start=get_timestamp(600))


def test_bbox_selects_findings_and_leaving_it_is_no_gap():
    whole = audit_ais(REPORTS)
    assert audit_ais(REPORTS, bbox="179,-41,-179,-40").equals(whole.filter(kind="silence"))


def test_each_station_is_checked_on_its_own_reports():
    north = STATION.model_copy(update={"id": "north", "lat": -39.4})
    near_north = make_traffic().with_columns(pl.col("lat") + 1.6, pl.col("mmsi") + 1000)
    spoofer = make_track(7, 0, -10, minutes=(100, 160))
    feed = pl.concat(
        [
            make_traffic().with_columns(station=pl.lit("rock")),
            pl.concat([near_north, spoofer]).with_columns(station=pl.lit("north")),
        ]
    )
    (finding,) = audit_ais(feed, [STATION, north]).to_dicts()
    assert (finding["kind"], finding["mmsi"]) == ("out_of_range", 7)
    with pytest.raises(
        SeakenError, match="station rock is not in the input, which names no station"
    ):
        audit_ais(feed.drop("station"), [STATION, north])


@pytest.mark.parametrize("late_station", ["late", None])
def test_duplicates_with_a_late_clock_change_no_finding(late_station):
    own = REPORTS.with_columns(station=pl.lit(late_station and "rock", pl.String))
    late = own.with_columns(
        pl.col("time") + pl.duration(seconds=75), station=pl.lit(late_station, pl.String)
    )
    assert audit_ais(pl.concat([own, late])).equals(audit_ais(own))


def test_checks_that_the_data_cannot_support_are_named():
    sparse = make_traffic((0, 900), ships=4, interval_min=10).drop("status")
    message = run_audit(sparse, AuditSetup.open(STATION)).skipped_message
    assert "wrong_status (no navigational status), interference (under 5 vessels)" in message
    assert "out_of_range and short outages (reports are 600 s apart" in message


def test_map_of_a_jump_omits_a_stale_report_that_its_reason_omits():
    ship = make_track(1, -30, knots=20)
    stale = ship[10].with_columns(time=get_timestamp(100.5))
    reports = pl.concat([displace_reports(ship, select_minutes(102, 103), 0.1), stale])
    result = run_audit(reports, AuditSetup.open())
    points = result.audit.extract_finding_tracks(result.findings).select("lat", "lon").to_numpy()
    assert result.findings["reason"].item().startswith("position jumped 11 km in 60 s")
    assert compute_distance_km(*points[1:].T, *points[:-1].T).max() == pytest.approx(11.1, abs=0.1)


def test_reports_of_another_station_are_not_out_of_range():
    station_id = (
        pl.when(pl.col("name") == "SHIP 300").then(pl.lit("other")).otherwise(pl.lit("rock"))
    )
    assert (
        "out_of_range" not in audit_ais(REPORTS.with_columns(station=station_id), STATION)["kind"]
    )


@pytest.mark.parametrize("station", [None, STATION])
def test_one_report_gives_no_findings_and_a_page(tmp_path, station):
    assert audit_ais(REPORTS.head(1), station, report=tmp_path / "page.html").is_empty()
    assert (tmp_path / "page.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--weather", "era5.nc"], "give --station too"),
        (["--report", "page.pdf"], "must end in .html"),
        (["--zones", "absent.geojson"], "No such file"),
    ],
)
def test_invalid_options_are_rejected_before_any_ais_is_read(cli, arguments, cause):
    run = cli("audit", "absent.csv", *arguments)
    assert run.code == 1
    assert cause in run.err


def test_simulated_spoofers_are_found_with_the_weather_of_their_hour(tmp_path):
    world = simulate_world(tmp_path / "world", days=1, seed=5, bbox="5.5,41.5,10,44.5")
    result = run_audit(world.log, AuditSetup.open(world.station, weather=world.weather))
    spoofers = pl.read_csv(world.truth / "faults.csv").filter(kind="out_of_range")["mmsi"]
    found = result.findings.filter(kind="out_of_range")["mmsi"]
    assert len(result.coverage.hours) == 24
    assert set(found) <= set(spoofers)
    assert len(found) >= max(1, len(spoofers) - 1)


def test_duplicates_and_jumps_are_counted_with_a_station(caplog):
    with caplog.at_level("INFO", "seaken"):
        audit_ais(pl.concat([REPORTS, REPORTS.head(7)]), STATION)
    assert "copy of another report: 7\n  rejected: impossible jump: 1" in caplog.text


@pytest.mark.parametrize(
    ("name", "cell"), [("<script>", "<script>"), ("=1+1", "'=1+1"), ("'; --", "'; --")]
)
def test_vessel_name_is_written_as_literal_text(cli, tmp_path, name, cell):
    REPORTS.with_columns(name=pl.lit(name)).write_parquet(tmp_path / "sea.parquet")
    cli("audit", tmp_path / "sea.parquet", "-o", tmp_path / "found.csv")
    assert set(pl.read_csv(tmp_path / "found.csv")["name"]) == {cell}
