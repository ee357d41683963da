"""`distress_beacon`: an AIS-SART, man overboard device or EPIRB that is not under test."""

import polars as pl

from seaken.ais.identity import ACTIVE_BEACON_STATUS, BEACON_DEVICES, DISTRESS_BEACON
from seaken.audit.findings import DURATION_S, format_duration, to_findings

TEST_STATUS = 15
"""A beacon under test sends one burst with this status. Tables also use it for "not given"."""
MAX_TEST_S = 900
SAME_ACTIVATION_S = 6 * 3600
ACTIVE_EVIDENCE, UNDEFINED_EVIDENCE = 999.0, 1.0


def select_beacon_reports(others: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of an `OTHERS` table that are timed positions of distress beacons."""
    return others.filter(kind=DISTRESS_BEACON).drop_nulls(["time", "lat", "lon"])


def find_distress_beacons(others: pl.DataFrame) -> pl.DataFrame:
    """Return one finding per activation, at its last position, from an `OTHERS` table."""
    is_active = pl.col("status").eq_missing(ACTIVE_BEACON_STATUS)
    is_test = pl.col("status").eq_missing(TEST_STATUS) & pl.col("message_type").is_not_null()
    max_interval_s = pl.when(is_test).then(MAX_TEST_S).otherwise(SAME_ACTIVATION_S)
    starts = pl.col("mmsi").ne_missing(pl.col("mmsi").shift()) | (
        pl.col("time").diff().dt.total_seconds() > max_interval_s
    )
    activations = (
        select_beacon_reports(others)
        .sort("mmsi", "time", "lat", "lon")
        .group_by(starts.cum_sum().alias("activation"))
        .agg(
            pl.last("mmsi", "lat", "lon"),
            start=pl.first("time"),
            end=pl.last("time"),
            active=is_active.any(),
            test=is_test.all(),
        )
        .filter(~pl.col("test") | (DURATION_S > MAX_TEST_S))
    )
    device = (pl.col("mmsi") // 10**6).replace_strict(BEACON_DEVICES, return_dtype=pl.String)
    reason = pl.format(
        "{} {}; {}",
        device,
        pl.when("active")
        .then(pl.lit("reported that it is active"))
        .when("test")
        .then(pl.lit("reported the test status for longer than a test lasts"))
        .otherwise(pl.lit("transmitted, and the input does not say whether it was a test")),
        pl.when(DURATION_S > 0)
        .then(pl.format("received for {}, last at this position", format_duration(DURATION_S)))
        .otherwise(pl.lit("received once")),
    )
    evidence = pl.when("active").then(ACTIVE_EVIDENCE).otherwise(UNDEFINED_EVIDENCE)
    return to_findings("distress_beacon", activations, evidence, reason)
