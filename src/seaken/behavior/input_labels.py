"""Labels that the input already has, such as a classified table that a user has corrected."""

import polars as pl

from seaken.behavior.activity.labels import ACTIVITIES
from seaken.behavior.model import BEHAVIORS
from seaken.errors import SeakenError


def apply_input_labels(classified: pl.DataFrame, tracks: pl.DataFrame) -> pl.DataFrame:
    """Replace the labels of `classified` with those in the same rows of its input `tracks`.

    A null label keeps the model's. A label that differs from the model's has a confidence of 1.
    A `behavior` or `activity` column with none of the known values is the user's own, and ignored.
    """
    behavior = _read_labels(tracks, "behavior", BEHAVIORS)
    activity = _read_labels(tracks, "activity", ACTIVITIES)
    if behavior is None and activity is None:
        return classified
    if behavior is not None:
        is_changed = (behavior != pl.col("behavior")).fill_null(False)
        classified = classified.with_columns(
            behavior=pl.coalesce(behavior, "behavior"),
            confidence=pl.when(is_changed).then(1.0).otherwise("confidence"),
        )
    is_fishing = pl.col("activity").eq_missing("fishing")
    revised = pl.when(pl.col("behavior") == "underway").then(
        pl.coalesce(activity, "activity", pl.lit("transit"))
    )
    return classified.with_columns(
        activity=revised,
        fishing_probability=pl.when(revised.eq_missing("fishing") == is_fishing)
        .then("fishing_probability")
        .otherwise(1.0 - is_fishing),
    )


def _read_labels(tracks: pl.DataFrame, name: str, known: tuple[str, ...]) -> pl.Expr | None:
    if name not in tracks.columns or tracks.schema[name].is_nested():
        return None
    labels = tracks[name].cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None)
    values = set(labels.drop_nulls().unique())
    if values.isdisjoint(known):
        return None
    if invalid := sorted(values - set(known)):
        raise SeakenError(
            f"the input's {name} column has the unknown label {invalid[0]!r}. "
            f"Use {', '.join(known)}, or rename the column to classify again"
        )
    return pl.lit(labels)
