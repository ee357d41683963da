"""Collects the per-vessel results of all partitions, and runs the cross-vessel checks on them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import polars as pl

from seaken.ais.schema import OTHERS, TIME
from seaken.audit.checks.distress_beacon import find_distress_beacons, select_beacon_reports
from seaken.audit.checks.interference import MIN_VESSELS, split_interference
from seaken.audit.checks.jumps import find_jumps
from seaken.audit.checks.out_of_range import MAX_INTERVAL_S, find_out_of_range
from seaken.audit.checks.outages import find_outages
from seaken.audit.checks.silence import find_switch_offs
from seaken.audit.checks.wrong_status import AT_REST, UNDER_WAY
from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.coverage.range_estimate import RangeEstimate
from seaken.audit.features.neighbor_traffic import (
    NeighborTraffic,
    estimate_intervals_s,
)
from seaken.audit.features.track_samples import SLOT_S, get_slot_index
from seaken.audit.finding_tracks import POINT_COLUMNS, extract_tracks
from seaken.audit.findings import drop_overlaps, rank_findings
from seaken.audit.partition import PartitionSummary, TableName, summarize_partition
from seaken.audit.presence_table import PresenceTable
from seaken.audit.station_names import UNMATCHED
from seaken.events.zones import Zone
from seaken.geo.station import Station
from seaken.tracks.clean import Tracks

_NO_DISPLACEMENTS = pl.DataFrame(
    schema={"start": TIME, "onset": TIME}
    | dict.fromkeys(("lat", "lon", "to_lat", "to_lon"), pl.Float64())
)


class Audit:
    """Call `add_tracks` with each partition, then `compute_findings`."""

    def __init__(
        self, vessels: pl.DataFrame, stations: Sequence[Station] = (), zones: Sequence[Zone] = ()
    ) -> None:
        self.vessels, self._stations, self._zones = vessels, stations, zones
        self._tables: defaultdict[TableName, list[pl.DataFrame]] = defaultdict(list)
        self._presence, self._beacons = PresenceTable(), OTHERS.to_frame()

    def add_tracks(self, tracks: Tracks) -> None:
        """Process a partition that contains all the classified reports of its MMSIs."""
        if len(tracks.reports):
            self.add_summary(summarize_partition(tracks, self.vessels, self._stations, self._zones))

    def add_summary(self, summary: PartitionSummary) -> None:
        """Add the result of `summarize_partition`."""
        for name, table in summary.items():
            if name == "presence":
                self._presence.add_rows(table)
            else:
                self._tables[name].append(table)

    def add_beacons(self, others: pl.DataFrame) -> None:
        """Add the distress beacons of an `OTHERS` table."""
        self._beacons = pl.concat([self._beacons, select_beacon_reports(others)])

    def get_table(self, name: TableName) -> pl.DataFrame:
        if name == "presence":
            return self._presence.scan_rows().collect()
        return pl.concat(self._tables[name])

    def iter_traffic(self) -> Iterator[tuple[pl.DataFrame, NeighborTraffic]]:
        """Yield the gaps that start in each block of time, with their reference traffic."""
        gaps, counts = self.get_table("gaps"), self._presence.count_rows_by_slot()
        active_slots = counts["slot"].to_numpy()
        intervals_s = estimate_intervals_s(self._presence.scan_rows())
        for slots, presence in self._presence.iter_blocks(counts):
            starts_inside = get_slot_index("start").is_between(slots.start, slots.stop, "left")
            traffic = NeighborTraffic(presence, gaps, active_slots, intervals_s)
            yield gaps.filter(starts_inside), traffic

    def get_receptions(self, station: Station) -> pl.DataFrame:
        return self._select_station_rows("receptions", station)

    def get_windows(self, station: Station) -> pl.DataFrame:
        return self._select_station_rows("windows", station)

    def _select_station_rows(self, name: TableName, station: Station) -> pl.DataFrame:
        names = self.get_table("names")["station"].unique()
        is_unmatched = station.id not in names and names.count() <= 1
        return self.get_table(name).filter(station=UNMATCHED if is_unmatched else station.id)

    @property
    def has_tracks(self) -> bool:
        return self._presence.row_count > 0

    @property
    def positions(self) -> pl.LazyFrame:
        """The `mmsi`, `time`, `lat` and `lon` of all track samples and beacon reports."""
        tables = self._presence.scan_rows(), self._beacons.lazy()
        return pl.concat(table.select(POINT_COLUMNS) for table in tables)

    @property
    def time_span(self) -> tuple[datetime, datetime]:
        """The times of the first and the last of `positions`."""
        span = self.positions.select(first=pl.min("time"), last=pl.max("time"))
        return span.collect(engine="streaming").row(0)

    @property
    def vessel_hours(self) -> float:
        return self.count_vessel_hours(pl.lit(True))

    def count_vessel_hours(self, predicate: pl.Expr) -> float:
        """Return the observed time, counting 5 to 15 minutes per track sample that matches."""
        intervals_s = pl.col("max_interval_s").cast(pl.Float64).clip(SLOT_S, 3 * SLOT_S)
        samples = self._presence.scan_rows().filter(predicate)
        return float(samples.select(intervals_s.sum()).collect(engine="streaming").item()) / 3600

    def list_skipped_checks(self) -> list[str]:
        """Name each check that the data cannot support, with the cause in parentheses."""
        if not self.has_tracks:
            return ["every check of ships (the input has none)"]
        vessel_count = self.get_table("gaps")["mmsi"].n_unique()
        interval_s = estimate_intervals_s(self._presence.scan_rows())[True]
        statuses = self.get_table("statuses")["status"]
        is_skipped = {
            "wrong_status (no navigational status)": not statuses.is_in(
                [*AT_REST, *UNDER_WAY]
            ).any(),
            "silence (no other vessel to compare with)": vessel_count < 2,
            f"interference (under {MIN_VESSELS} vessels)": vessel_count < MIN_VESSELS,
            f"out_of_range and short outages (reports are {interval_s:.0f} s apart; the limit is "
            f"{MAX_INTERVAL_S} s)": bool(self._stations) and interval_s > MAX_INTERVAL_S,
        } | {
            f"out_of_range and station_outage of {station.id} (it received no ship directly)": (
                self.get_receptions(station).is_empty()
            )
            for station in self._stations
        }
        return [check for check, skipped in is_skipped.items() if skipped]

    def compute_findings(
        self,
        coverage: PredictedCoverage | Sequence[PredictedCoverage] | None = None,
        now: datetime | None = None,
        log_odds_threshold: float = 0,
    ) -> pl.DataFrame:
        """Return the ranked findings as of `now` (default: the time of the last report).

        Args:
            coverage: The predictions for one station, or for each.
            now: The time at which open gaps and outages end.
            log_odds_threshold: Raises the threshold of `out_of_range` and of closed gaps.
        """
        findings = [find_distress_beacons(self._beacons)]
        if self.has_tracks:
            coverages = [coverage] if isinstance(coverage, PredictedCoverage) else coverage or []
            end = pl.lit(now or self.time_span[1], TIME)
            findings += self._run_cross_vessel_checks(coverages, end, log_odds_threshold)
        names = pl.concat(table.select("mmsi", "name") for table in (self.vessels, self._beacons))
        return rank_findings(findings, names.drop_nulls().unique("mmsi", keep="last"))

    def _run_cross_vessel_checks(
        self, coverages: Sequence[PredictedCoverage], now: pl.Expr, log_odds_threshold: float
    ) -> list[pl.DataFrame]:
        displacements = self.get_table("displacements")
        events, isolated = split_interference(displacements)
        jammed = displacements.join(isolated, on=["mmsi", "onset"], how="anti")
        findings, estimates = [self.get_table("findings"), events, *find_jumps(isolated)], []
        now_slot = pl.select(now=now).select(get_slot_index("now")).item()
        interval_s = estimate_intervals_s(self._presence.scan_rows())[True]
        is_sparse = interval_s > MAX_INTERVAL_S
        for coverage in coverages:
            if len(receptions := self.get_receptions(coverage.station)):
                estimates.append(
                    RangeEstimate(receptions, self.get_windows(coverage.station), coverage)
                )
                findings.append(find_outages(receptions, coverage.station, now_slot, is_sparse))
        explained = [displacements]
        if estimates and not is_sparse:
            spoofers = find_out_of_range(estimates, interval_s, log_odds_threshold)
            findings.append(drop_overlaps(spoofers, jammed))
            explained.append(spoofers)
        switch_offs = pl.concat(
            find_switch_offs(gaps, traffic, self.vessels, now, estimates, log_odds_threshold)
            for gaps, traffic in self.iter_traffic()
        )
        for episodes in explained:
            switch_offs = drop_overlaps(switch_offs, episodes, SLOT_S)
        return [*findings, switch_offs]

    def extract_finding_tracks(self, findings: pl.DataFrame) -> pl.DataFrame:
        outliers = pl.concat([*self._tables["outliers"], self._beacons.select(POINT_COLUMNS)])
        displacements = self.get_table("displacements") if self.has_tracks else _NO_DISPLACEMENTS
        return extract_tracks(findings, self._presence.scan_rows(), outliers, displacements)

    def sample_positions(self) -> pl.DataFrame:
        step = 1 + self._presence.row_count // 2000
        return self.positions.select("lat", "lon").gather_every(step).collect(engine="streaming")
