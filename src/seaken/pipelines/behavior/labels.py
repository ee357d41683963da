"""Reading labelled tracks from AIS input and an optional ground truth table."""

import logging
from typing import Any, NamedTuple

import polars as pl

from seaken.behavior.labels import label_tracks
from seaken.behavior.model import CLASSES
from seaken.errors import SeakenError, prefix_errors
from seaken.pipelines.io.ais_options import AisInput, AisOptions, AisSource
from seaken.pipelines.io.input_names import format_input_names
from seaken.pipelines.io.vessel_tracks import open_vessel_tracks
from seaken.tabular.cells import to_identifiers
from seaken.tabular.read import format_column_names, read_table
from seaken.tabular.times import parse_times

log = logging.getLogger(__name__)

COLUMNS = ("mmsi", "track", "time", "lat", "lon", "sog", "cog", "heading", "status")


class LabelledTracks(NamedTuple):
    """The in-memory tracks of the vessels that have labels."""

    tracks: pl.DataFrame
    name: str
    label_source: str
    """`status` or `truth`."""

    def build_metadata(self) -> dict[str, Any]:
        """Describe this data for a model file's `note`."""
        used = self.tracks.drop_nulls("label")
        classes = used.group_by("label").agg(reports=pl.len(), vessels=pl.n_unique("mmsi"))
        return {
            "data": self.name,
            "labels": self.label_source,
            "first_day": str(self.tracks["time"].dt.date().min()),
            "last_day": str(self.tracks["time"].dt.date().max()),
            "classes": {CLASSES[row.pop("label")]: row for row in classes.sort("label").to_dicts()},
        }


def read_labelled_tracks(
    ais: AisInput, test: AisInput | None, truth: AisSource | None, options: AisOptions
) -> tuple[LabelledTracks, LabelledTracks | None]:
    """Read `ais` and `test`, each labelled by `truth` if it matches any report, else by status.

    Of `options`, only `timezone`, `columns` and `encoding` apply to `test`. Reports in both inputs
    are removed from `ais`.
    """
    parse_options = AisOptions(
        timezone=options.get("timezone", "UTC"), columns=options.get("columns")
    )
    if "encoding" in options:
        parse_options["encoding"] = options["encoding"]
    table = None if truth is None else read_truth(truth, parse_options["timezone"])
    training_data = _read_tracks(ais, table, options)
    test_data = None if test is None else _read_tracks(test, table, parse_options)
    if truth is not None and all(
        data is None or data.label_source != "truth" for data in (training_data, test_data)
    ):
        raise SeakenError(
            f"{format_input_names(truth)}: it labels none of the reports. "
            "Check its MMSIs, times and time zone"
        )
    if test_data:
        training_data = _exclude_test_reports(training_data, test_data)
    for data in filter(None, (training_data, test_data)):
        _log_label_counts(data)
    return training_data, test_data


def read_truth(source: AisSource, timezone: str = "UTC") -> pl.DataFrame:
    """Read a table of `mmsi`, `behavior`, and either `time` or `start` and `end`."""
    table = read_table(source, ["mmsi", "behavior"])
    source_names = {name.strip().lower(): name for name in table.columns}
    times = ["time"] if "time" in source_names else ["start", "end"]
    if not set(times) <= set(source_names):
        raise SeakenError(
            f"{format_input_names(source)}: no time column, nor start and end, "
            f"among: {format_column_names(table.columns)}"
        )
    mmsi = to_identifiers(table["mmsi"])
    if len(invalid := table["mmsi"].filter(mmsi.is_null()).drop_nulls()):
        raise SeakenError(
            f"{format_input_names(source)}: {invalid[0]!r} is not an MMSI. Use digits only"
        )
    with prefix_errors(format_input_names(source)):
        timestamps = [
            parse_times(table[source_names[name]], timezone).alias(name) for name in times
        ]
    truth = table.select(
        *timestamps,
        mmsi=mmsi,
        behavior=pl.col("behavior").cast(pl.String).str.strip_chars().str.to_lowercase(),
    )
    usable = truth.drop_nulls().filter(pl.col("behavior").is_in(CLASSES))
    if len(usable) < len(truth):
        log.warning(
            f"{format_input_names(source)}: {len(truth) - len(usable):,} of {len(truth):,} rows "
            f"rejected: a missing value, or a behavior other than {', '.join(CLASSES)}"
        )
    return usable


def _read_tracks(ais: AisInput, truth: pl.DataFrame | None, options: AisOptions) -> LabelledTracks:
    with open_vessel_tracks(ais, **options) as vessel_tracks:
        tracks = pl.concat(partition.reports.select(COLUMNS) for partition in vessel_tracks)
    labelled = None if truth is None else label_tracks(tracks, truth)
    if labelled is None or labelled["label"].is_null().all():
        labelled, truth = label_tracks(tracks), None
    has_labels = pl.col("raw_label").is_not_null().any().over("mmsi")
    source = "status" if truth is None else "truth"
    return LabelledTracks(labelled.filter(has_labels), format_input_names(ais), source)


def _exclude_test_reports(data: LabelledTracks, test: LabelledTracks) -> LabelledTracks:
    remaining = data.tracks.join(
        test.tracks, on=["mmsi", "time"], how="anti", maintain_order="left"
    )
    if remaining.is_empty() and not data.tracks.is_empty():
        raise SeakenError(f"{test.name}: the test data is the training data. Test on other data")
    if overlap := len(data.tracks) - len(remaining):
        log.warning(
            "%s reports are also in the test data, and are excluded from training", f"{overlap:,}"
        )
    return data._replace(tracks=remaining)


def _log_label_counts(data: LabelledTracks) -> None:
    classes = data.build_metadata()["classes"]
    if not classes:
        raise SeakenError(
            f"{data.name}: no report has a plausible status of under way, at anchor or moored. "
            "Provide labels with --truth FILE"
        )
    counts = (f"{n['reports']:,} {name} ({n['vessels']:,} vessels)" for name, n in classes.items())
    log.info("%s, labelled by %s: %s", data.name, data.label_source, ", ".join(counts))
    if excluded := data.tracks["label"].null_count() - data.tracks["raw_label"].null_count():
        log.info("speed contradicts the status of %s more reports", f"{excluded:,}")
    for name in (name for name in CLASSES if name not in classes):
        log.warning("%s: no report is labelled %s", data.name, name)
