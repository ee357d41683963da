"""Statistics of durations of which some are only lower bounds."""

import polars as pl


def estimate_medians(durations: pl.DataFrame, key: str) -> pl.DataFrame:
    """Return each group's Kaplan-Meier `median_h`, and whether it `is_lower_bound`.

    If the survival curve never falls to one half, the group's longest duration is the bound.

    Args:
        durations: Rows with `key`, `duration_h` and `is_censored`.
        key: The column to group by.
    """
    is_censored, duration_h = pl.col("is_censored"), pl.col("duration_h")
    at_risk = pl.len() - pl.int_range(pl.len())
    survival = (1 - (~is_censored).cast(pl.Float64) / at_risk).cum_prod()
    crossing, below = (
        duration_h.filter(pl.col("survival") <= 0.5 + e).first() for e in (1e-9, -1e-9)
    )
    return (
        durations.sort("duration_h", "is_censored")
        .with_columns(survival=survival.over(key))
        .group_by(key)
        .agg(crossing=crossing, below=below, longest=duration_h.max())
        .select(
            key,
            median_h=pl.coalesce(
                (pl.col("crossing") + pl.col("below")) / 2, "crossing", "longest"
            ).round(2),
            is_lower_bound=pl.col("crossing").is_null(),
        )
    )
