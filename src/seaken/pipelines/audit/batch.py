"""The batch audit of files, directories, stores and data frames."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Unpack

import polars as pl

from seaken.ais.counts import SHIP_REPORTS
from seaken.ais.identifiers import add_vessel_ids
from seaken.audit.clock_offsets import align_track_clocks
from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.findings import FINDINGS
from seaken.audit.partition import PartitionSummary, summarize_partition
from seaken.audit.runner import Audit
from seaken.audit.station_names import check_stations_are_named, sum_name_counts
from seaken.behavior.context.neighbors import (
    HOURLY_POSITIONS,
    compute_hourly_positions,
    find_neighbors,
)
from seaken.events.particulars import add_particulars
from seaken.events.zones import ZoneSource
from seaken.files import PathLike
from seaken.pipelines.audit.selection import (
    build_no_match_error,
    build_predicate,
    select_findings,
    widen_options,
)
from seaken.pipelines.audit.setup import AuditSetup, ReceptionModels, Stations
from seaken.pipelines.behavior.neighbor_pass import buffer_tracks
from seaken.pipelines.execution.track_mapping import TrackMapper, open_track_mapper
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.pipelines.io.report_filter import ReportFilter
from seaken.pipelines.io.station_feed import find_station_aliases
from seaken.pipelines.io.vessel_tracks import count_rejected
from seaken.report.page import Section, check_page_path, write_page
from seaken.tracks.clean import Tracks, clean_tracks

__all__ = ["AuditResult", "AuditSetup", "audit_ais", "run_audit"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuditResult:
    findings: pl.DataFrame
    setup: AuditSetup
    audit: Audit
    coverages: Sequence[PredictedCoverage]
    skipped_message: str
    """A sentence that lists the checks that could not run, or the empty string."""

    @property
    def coverage(self) -> PredictedCoverage | None:
        """The first station's."""
        return self.coverages[0] if self.coverages else None

    def sections(self) -> list[Section]:
        """Return the findings as sections for `write_page`."""
        from seaken.report.audit import build_audit_sections

        findings = self.findings.select(FINDINGS.names())
        return build_audit_sections(
            findings, self.audit, self.coverage, self.setup.zones, self.skipped_message
        )


def audit_ais(
    ais: AisInput,
    station: Stations | None = None,
    reception: ReceptionModels | None = None,
    weather: PathLike | None = None,
    zones: ZoneSource | None = None,
    *,
    terrain: PathLike | None = None,
    buffer_m: float | None = None,
    model: PathLike = "default",
    report: PathLike | None = None,
    scheduler: str | None = None,
    **options: Unpack[AisOptions],
) -> pl.DataFrame:
    """Find and rank anomalous AIS reports.

    Args:
        ais: A file, directory, store or data frame, as for `read_ais`.
        station: A `Station` or its TOML file, or a list of them. Enables `out_of_range` and
            `station_outage`.
        reception: A reception model, name or file, or a list with one per station. Default: a
            model calibrated on `ais`, and `parabolic` for the hours that have weather.
        weather: The reception model's weather file or directory.
        zones: Areas, lines or points. Enables `zone` and `dragged_anchor`.
        terrain: The reception model's elevation file or directory.
        buffer_m: The distance by which each zone is widened. Default: 250 for lines and points.
        model: The behavior model's name or file.
        report: The path of an HTML page to write.
        scheduler: The address of a Dask scheduler, whose workers run the per-vessel checks.
        options: As for `read_ais`, but the filters select findings by their start and position.
            Other reports are still read, as evidence.

    Returns:
        One row per finding, by descending score.
    """
    if report is not None:
        check_page_path(report)
    setup = AuditSetup.open(station, reception, weather, zones, terrain, model, buffer_m)
    result = run_audit(ais, setup, scheduler, **options)
    if report is not None:
        span = "{:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M} UTC".format(*result.audit.time_span)
        write_page(report, "Which reports not to trust", result.sections(), subtitle=span)
    return result.findings


def run_audit(
    ais: AisInput, setup: AuditSetup, scheduler: str | None = None, **options: Unpack[AisOptions]
) -> AuditResult:
    """Audit with a prepared setup.

    Args:
        ais, scheduler, options: As in `audit_ais`.
        setup: From `AuditSetup.open`.

    Returns:
        The `findings`, with the state from which `sections()` builds a page.
    """
    selection = ReportFilter.from_options(options)
    audit = _read_evidence(ais, setup, scheduler, widen_options(options, selection))
    predicate = build_predicate(selection, audit.vessels)
    if audit.positions.filter(predicate).head(1).collect(engine="streaming").is_empty():
        raise build_no_match_error(selection)
    first, last = (time.replace(minute=0, second=0, microsecond=0) for time in audit.time_span)
    coverages = setup.predict_coverages(first, last + timedelta(hours=1), audit)
    findings = select_findings(audit.compute_findings(coverages), selection, audit.vessels)
    kinds = findings["kind"].value_counts(sort=True).iter_rows()
    log.info(
        f"{findings.height:,} findings in {audit.count_vessel_hours(predicate):,.0f} vessel-hours"
        + "".join(f"\n  {kind}: {count:,}" for kind, count in kinds)
    )
    if skipped_message := setup.format_skipped_checks(audit.list_skipped_checks()):
        log.info(skipped_message)
    particulars = add_particulars(findings.select("mmsi"), audit.vessels).drop("mmsi", "name")
    findings = add_vessel_ids(findings.hstack(particulars), audit.vessels)
    return AuditResult(findings, setup, audit, coverages, skipped_message)


def _read_evidence(
    ais: AisInput, setup: AuditSetup, scheduler: str | None, options: AisOptions
) -> Audit:
    with open_track_mapper(ais, scheduler, **options) as source:
        counts, audit = source.reader.counts, setup.build_audit([], source.vessels)
        audit.add_beacons(source.others)
        if len(source.others.drop_nulls("time")) and not counts.kept[SHIP_REPORTS]:
            log.info("%s", counts)
            return audit
        for summary in _summarize_partitions(source, setup):
            audit.add_summary(summary)
    if len(setup.stations) > 1:
        check_stations_are_named(sum_name_counts(audit.get_table("names")), setup.stations)
    elif setup.station:
        find_station_aliases(sum_name_counts(audit.get_table("names")), setup.station, False)
    return audit


def _summarize_partitions(source: TrackMapper, setup: AuditSetup) -> Iterator[PartitionSummary]:
    """Run the per-vessel stage, classifying with the neighbors among all partitions."""

    def count_rejections[Result](
        results: Iterable[tuple[Result, Counter[str]]],
    ) -> Iterator[Result]:
        for result, rejected in results:
            for reason, row_count in rejected.items():
                source.reader.counts.set_aside(reason, row_count)
            yield result

    vessels = source.vessels
    if callable(source.partitions):
        positions = pl.concat([HOURLY_POSITIONS.to_frame(), *source.partitions(_locate_vessels)])
        summarize = partial(_summarize_tracks, setup, vessels, find_neighbors(positions, vessels))
        yield from count_rejections(source.map_tracks(partial(_align_and_apply, summarize)))
        return
    aligned = count_rejections(source.map_tracks(partial(_align_and_apply, lambda tracks: tracks)))
    with buffer_tracks(aligned, vessels) as buffered:
        summarize = partial(_summarize_tracks, setup, vessels, buffered.neighbors)
        yield from map(summarize, buffered.partitions)


def _locate_vessels(reports: pl.DataFrame) -> pl.DataFrame:
    return compute_hourly_positions(align_track_clocks(clean_tracks(reports)).reports)


def _align_and_apply[Result](
    function: Callable[[Tracks], Result], tracks: Tracks
) -> tuple[Result, Counter[str]]:
    """Return the result, and the counts of the further reports that aligned clocks rejected."""
    aligned = align_track_clocks(tracks)
    return function(aligned), Counter(count_rejected(aligned)) - Counter(count_rejected(tracks))


def _summarize_tracks(
    setup: AuditSetup, vessels: pl.DataFrame, neighbors: pl.DataFrame, tracks: Tracks
) -> PartitionSummary:
    classified = setup.classify_tracks(tracks, vessels, neighbors)
    return summarize_partition(classified, vessels, setup.stations, setup.zones)
