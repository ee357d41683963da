"""How unlikely each period's reception is: by the calibrated model, and by signal level."""

import numpy as np
import polars as pl

from seaken.audit.coverage.predicted_coverage import PredictedCoverage
from seaken.audit.coverage.reception_periods import PERIOD_SLOTS
from seaken.audit.features.track_samples import get_slot_index
from seaken.propagation.link_budget import compute_radio_horizon_km

MIN_SIGNAL_REFERENCES = 5
STRONG_SIGNAL_QUANTILE = 0.9
OUTER_RANGE_QUANTILE = 0.9


def score_periods(windows: pl.DataFrame, coverage: PredictedCoverage) -> pl.DataFrame:
    """Return one row per vessel and period with a reception, given other vessels' propagation:

    - `surprise`, `hour_surprise`: -log10 of the probability that a genuine vessel there is received
      as well, in a window and in the hour;
    - `excess_db`: the link margin that this implies, less the predicted margin;
    - `inland`: the position is far from any shore.
    """
    is_distant = pl.col("range_km") > compute_radio_horizon_km(coverage.station)
    scored = coverage.calibration.score_windows(windows.filter(~pl.col("class_b") | is_distant))
    return scored.group_by("mmsi", period=get_slot_index("time") // PERIOD_SLOTS).agg(
        pl.mean("excess_db"),
        pl.any("inland"),
        surprise=-pl.col("tail_probability").log10().mean(),
        hour_surprise=-pl.col("hour_tail_probability").log10().mean(),
    )


def compute_signal_excess_db(episodes: pl.DataFrame, periods: pl.DataFrame) -> pl.Series:
    """Return each episode's `signal_dbm` less the level that strong distant vessels reach.

    The references are the other vessels beyond half its range, or else the outermost tenth. The
    comparison is within one station, so levels relative to full scale work too.
    """
    levels = periods.drop_nulls("signal_dbm").select("mmsi", "range_km", "signal_dbm")
    excess_db = np.full(episodes.height, np.nan)
    queries = episodes.select("mmsi", "range_km", "signal_dbm").with_row_index()
    outer_km = levels.select(pl.quantile("range_km", OUTER_RANGE_QUANTILE)).item()
    for row, mmsi, range_km, signal_dbm in queries.drop_nulls().iter_rows():
        references = levels.filter(
            pl.col("mmsi") != mmsi, pl.col("range_km") >= min(range_km / 2, outer_km)
        )
        by_vessel = references.group_by("mmsi").agg(pl.median("signal_dbm"))["signal_dbm"]
        if len(by_vessel) >= MIN_SIGNAL_REFERENCES:
            strong_dbm = np.quantile(by_vessel.to_numpy(), STRONG_SIGNAL_QUANTILE, method="lower")
            excess_db[row] = signal_dbm - strong_dbm
    return pl.Series(excess_db, nan_to_null=True)
