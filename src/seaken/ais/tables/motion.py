"""Vessels' motion between consecutive reports: the evidence for a table's units and axis order."""

import polars as pl

_SAMPLE_ROWS = 10_000
_BUCKET_S = 30
_INTERVAL_S = (10, 3600)
_MIN_DISTANCE_NM = 0.03
_SPEED_RANGE_KN = (1, 60)
_MAX_COURSE_ERROR_DEG = 20


def build_report_pairs(fields: pl.DataFrame) -> pl.DataFrame:
    """Pair consecutive reports of a sample of vessels, in the table's own units.

    Args:
        fields: Has `mmsi`, `time`, `lat` and `lon`, and may have `sog` and `cog`.

    Returns:
        `lat`, `lon` and `cog` of both reports (`next_lat`...), their mean `sog`, and `hours`.
    """
    columns = [name for name in ("sog", "cog") if name not in fields.columns]
    rows = fields.with_columns(pl.lit(None, pl.Float64).alias(name) for name in columns)
    rows = rows.select("mmsi", "lat", "lon", "sog", "cog", "time")
    if rows.height > 2 * _SAMPLE_ROWS:
        sample = rows.filter(pl.col("mmsi").hash() % (rows.height // _SAMPLE_ROWS) == 0)
        rows = (sample if sample.height > _SAMPLE_ROWS // 10 else rows).head(2 * _SAMPLE_ROWS)
    mmsi, seconds = pl.col("mmsi"), pl.col("time").dt.epoch("ms") / 1000
    interval_s = seconds.shift(-1) - seconds
    return (
        rows.lazy()
        .drop_nulls(["mmsi", "time", "lat", "lon"])
        .sort("mmsi", "time")
        .filter(mmsi.ne_missing(mmsi.shift()) | ((seconds // _BUCKET_S).diff() != 0))
        .with_columns(
            pl.col("lat", "lon", "cog").shift(-1).name.prefix("next_"),
            sog=(pl.col("sog") + pl.col("sog").shift(-1)) / 2,
            hours=interval_s / 3600,
        )
        .filter(mmsi == mmsi.shift(-1), interval_s.is_between(*_INTERVAL_S))
        .collect(engine="in-memory")
    )


def compute_displacement_nm(
    position_scale: float = 1.0, is_swapped: bool = False
) -> tuple[pl.Expr, pl.Expr]:
    """Return the northward and eastward displacement from `lat`, `lon` to `next_lat`..."""
    lat, lon = ("lon", "lat") if is_swapped else ("lat", "lon")
    north = (pl.col(f"next_{lat}") - pl.col(lat)) * position_scale * 60
    east = ((pl.col(f"next_{lon}") - pl.col(lon)) * position_scale + 180) % 360 - 180
    return north, east * 60 * (pl.col(lat) * position_scale).radians().cos()


def compare_with_motion(
    pairs: pl.DataFrame, position_scale: float, course_scale: float, is_swapped: bool = False
) -> pl.DataFrame:
    """Compare the reported speed and course with the motion, for the `pairs` that move.

    Returns:
        `speed_ratio`, the reported speed over the speed made good in knots, `course_agrees`,
        and `is_straight`, whether the vessel held its course over a short interval.
    """
    north, east = compute_displacement_nm(position_scale, is_swapped)
    distance_nm = (north**2 + east**2).sqrt()
    speed_kn = distance_nm / pl.col("hours")
    course, next_course = (pl.col(name) * course_scale for name in ("cog", "next_cog"))
    course = pl.when(course.is_between(0, 360, closed="left")).then(course)

    def is_near_course(bearing: pl.Expr) -> pl.Expr:
        return ((bearing - course + 180) % 360 - 180).abs() <= _MAX_COURSE_ERROR_DEG

    is_moving = (distance_nm > _MIN_DISTANCE_NM) & speed_kn.is_between(*_SPEED_RANGE_KN)
    return pairs.filter(is_moving).select(
        "sog",
        "cog",
        speed_ratio=pl.when(pl.col("sog") > 0).then(pl.col("sog") / speed_kn),
        course_agrees=is_near_course(pl.arctan2(east, north).degrees()),
        is_straight=is_near_course(next_course).fill_null(True) & (pl.col("hours") <= 1 / 6),
    )


def list_stationary_speeds(pairs: pl.DataFrame, position_scale: float) -> pl.DataFrame:
    """Return `sog` and `is_stationary` for the `pairs` that would move far at `sog` in knots."""
    north, east = compute_displacement_nm(position_scale)
    expected_nm = pl.col("sog") * pl.col("hours")
    is_stationary = (north**2 + east**2).sqrt() < expected_nm / 5
    return pairs.filter(expected_nm > _MIN_DISTANCE_NM).select("sog", is_stationary=is_stationary)


def compute_agreement(ratios: pl.Series, expected: float, tolerance: float) -> float:
    """Return the fraction of the non-null `ratios` within a factor `tolerance` of `expected`."""
    is_close = ratios.is_between(expected / tolerance, expected * tolerance)
    return int(is_close.sum()) / (ratios.count() or 1)
