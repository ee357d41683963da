"""Classified tracks from any AIS input, one MMSI partition at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import polars as pl

from seaken.ais.schema import REPORTS
from seaken.behavior.classify import LABEL_COLUMNS, classify_tracks
from seaken.behavior.context.model import ContextModel
from seaken.behavior.context.neighbors import (
    HOURLY_POSITIONS,
    compute_hourly_positions,
    find_neighbors,
)
from seaken.behavior.input_labels import apply_input_labels
from seaken.behavior.model import BehaviorModel
from seaken.behavior.registry import load_model
from seaken.files import PathLike
from seaken.pipelines.behavior.neighbor_pass import buffer_tracks
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.execution.prefetch import prefetch_items
from seaken.pipelines.execution.track_mapping import TrackMapper, open_track_mapper
from seaken.pipelines.io.ais_options import AisInput, AisOptions
from seaken.tracks.clean import Tracks, clean_tracks

Model = PathLike | BehaviorModel
"""`default`, `rule`, a model file, or a model."""

_TRACK_COLUMNS = (*REPORTS, "vessel_id", "track", "hull")


@dataclass(frozen=True)
class _Classifier:
    model: BehaviorModel
    vessels: pl.DataFrame
    keep_columns: bool
    uses_input_labels: bool
    neighbors: pl.DataFrame | None = None

    def classify_reports(self, reports: pl.DataFrame) -> pl.DataFrame:
        columns = reports.select(pl.selectors.by_name(_TRACK_COLUMNS, require_all=False))
        classified = classify_tracks(columns, self.model, self.vessels, self.neighbors)
        if self.uses_input_labels:
            classified = apply_input_labels(classified, reports)
        return reports.with_columns(classified[LABEL_COLUMNS]) if self.keep_columns else classified

    def apply_function[Result](
        self, function: Callable[[pl.DataFrame], Result], tracks: Tracks
    ) -> Result:
        return function(self.classify_reports(tracks.reports))


@dataclass
class ClassifiedTracks:
    """An input that has been read entirely. Call `map_partitions` once."""

    source: TrackMapper
    classifier: _Classifier
    scheduler: str | None

    @property
    def vessels(self) -> pl.DataFrame:
        return self.source.vessels

    def map_partitions[Result](
        self, function: Callable[[pl.DataFrame], Result]
    ) -> Iterator[Result]:
        """Yield `function` of each partition's classified reports, in order of MMSI."""
        source, classifier = self.source, self.classifier
        if callable(source.partitions):
            if isinstance(classifier.model, ContextModel):
                positions = [HOURLY_POSITIONS.to_frame(), *source.partitions(_locate_vessels)]
                neighbors = find_neighbors(pl.concat(positions), self.vessels)
                classifier = replace(classifier, neighbors=neighbors)
            yield from source.map_tracks(partial(classifier.apply_function, function))
            return
        with buffer_tracks(source.map_tracks(lambda tracks: tracks), self.vessels) as buffered:
            classifier = replace(classifier, neighbors=buffered.neighbors)
            if self.scheduler:
                task = partial(classifier.apply_function, function)
                yield from map_tasks(task, buffered.partitions, self.scheduler)
            else:
                reports = (tracks.reports for tracks in buffered.partitions)
                yield from map(function, prefetch_items(map(classifier.classify_reports, reports)))


@contextmanager
def open_classified_tracks(
    ais: AisInput,
    model: Model = "default",
    scheduler: str | None = None,
    *,
    keep_columns: bool = False,
    **options: Unpack[AisOptions],
) -> Iterator[ClassifiedTracks]:
    """Read and partition the entire input, for classification with its static data and traffic.

    Args:
        ais: AIS files, directories, stores or data frames.
        model: With `default`, the input's own `behavior` and `activity` labels take precedence,
            unless `keep_columns` is set or the workers of `scheduler` read the input.
        scheduler: The address of a Dask scheduler to classify on.
        keep_columns: Whether the reports keep the input's columns that are not AIS fields.
        **options: Parsing and filtering options; see `AisOptions`.
    """
    if scheduler and not keep_columns:
        from seaken.pipelines.execution.shuffle import plan_reads

        read_scheduler = scheduler if plan_reads(ais, options) else None
    else:
        read_scheduler = None
    uses_input_labels = model == "default" and not keep_columns and not read_scheduler
    model = load_model(model) if isinstance(model, str | os.PathLike) else model
    with open_track_mapper(
        ais, read_scheduler, keep_columns=keep_columns or uses_input_labels, **options
    ) as source:
        classifier = _Classifier(model, source.vessels, keep_columns, uses_input_labels)
        yield ClassifiedTracks(source, classifier, scheduler)


def _locate_vessels(reports: pl.DataFrame) -> pl.DataFrame:
    return compute_hourly_positions(clean_tracks(reports).reports)
