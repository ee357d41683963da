"""The station calibration page."""

import numpy as np
import polars as pl

from seaken.files import PathLike
from seaken.reception.calibration.summary import StationCalibration
from seaken.report.page import Section, write_page
from seaken.report.reception_range import build_outage_section, build_range_section
from seaken.report.sections import bars, lines, table, text, tiles

MAX_HOURS = 2400
"""Propagation in a longer log is plotted as each day's maximum."""
MIN_SHIP_HOURS = 3


def write_calibration_page(path: PathLike, calibration: StationCalibration) -> None:
    """Write the page of `reception calibrate`."""
    model, by_bearing = calibration.model, calibration.by_bearing
    measured = by_bearing.drop_nulls("loss_db")
    sensitivity_dbm = calibration.effective_sensitivity_dbm
    totals = {
        "km of range on the best bearing": _round_value(measured["range_km"].max()),
        "dBm effective sensitivity": _round_value(sensitivity_dbm),
        "m effective antenna height": round(model.effective_height_m),
        "hours down": round(float(calibration.outages["duration_h"].sum()), 1),
        "ships": calibration.by_ship.height,
    }
    sections = [
        tiles(
            totals,
            note="Effective sensitivity is the setting that gives the measured range with the "
            "station file's antenna. Effective height is a rough figure, from how fast reception "
            "decays with range.",
        ),
        text("Findings", "\n\n".join(calibration.format_findings())),
        build_range_section(
            calibration.station,
            by_bearing.select("bearing_deg", "expected_range_km", calibrated_range_km="range_km"),
            note="The range at which half of a typical Class A ship's messages arrive, in usual "
            "weather. Expected is the station file's installation over open sea. Where no ships "
            "sailed, as over land, the calibrated range is an extrapolation.",
        ),
        bars(
            "Loss by bearing",
            measured.rename({"loss_db": "loss (dB)"}),
            "bearing_deg",
            "loss (dB)",
            note="How much weaker signals are than expected, where enough ships sailed.",
            half=True,
        ),
        lines(
            "Signal level by day",
            calibration.by_day.select(
                pl.col("day").cast(pl.Datetime), pl.col("signal_db").alias("signal (dB)")
            ),
            "day",
            "signal (dB)",
            note="Relative to the whole log. Weather moves it for days; a fault moves it for good.",
            half=True,
        ),
        _build_propagation_plot(calibration.by_hour),
        _build_spread_table(calibration),
        build_outage_section(calibration.outages),
        table(
            "Ships' transmitters",
            calibration.by_ship.filter(pl.col("hours") >= MIN_SHIP_HOURS)
            .sort("offset_db")
            .rename({"offset_db": "signal (dB)", "offset_error_db": "error (dB)"}),
            note="Each ship's signal relative to a typical Class A ship's, with its standard "
            f"error, for ships received in at least {MIN_SHIP_HOURS} hours. The weakest are first.",
        ),
    ]
    write_page(path, "Station calibration", sections, subtitle=f"Station {calibration.station.id}")


def _round_value(value: object) -> int | None:
    return round(value) if isinstance(value, float) else None


def _build_propagation_plot(by_hour: pl.DataFrame) -> Section:
    period = pl.col("hour").dt.truncate("1d" if by_hour.height > MAX_HOURS else "1h").alias("time")
    gain = pl.max("enhancement_db").round(1).alias("gain (dB)")
    return lines(
        "Enhanced propagation",
        by_hour.group_by(period, maintain_order=True).agg(gain),
        "time",
        "gain (dB)",
        note="The gain from ducts at twice the radio horizon, on the best bearing.",
        half=True,
    )


def _build_spread_table(calibration: StationCalibration) -> Section:
    model = calibration.model
    spreads_db = {
        "between ships": model.ship_spread_db,
        "of one ship, from hour to hour": model.slow_spread_db,
        "of one ship, within an hour": model.fading.window_spread_db,
        "from message to message": model.fading.message_spread_db,
    }
    frame = pl.DataFrame(
        {"variation": list(spreads_db), "spread (dB)": np.round(list(spreads_db.values()), 1)}
    )
    note = f"Standard deviations. Of strong signals, {model.fading.max_message_rate:.1%} arrive."
    return table("Spread of signal levels", frame, note=note, half=True)
