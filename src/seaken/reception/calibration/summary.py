"""A calibration's results, as tables and in sentences for the station's operator."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seaken.geo.station import Station
from seaken.reception.calibration.diagnostics import (
    EXPECTED_WITHIN_DB,
    SECTOR_DEG,
    SHADOWED_ABOVE_DB,
    find_change,
    get_clear_loss_db,
)
from seaken.reception.calibration.polar import RANGES_KM
from seaken.reception.models.calibrated import STANDARD_SENT, CalibratedModel


@dataclass(frozen=True)
class StationCalibration:
    """The result of `calibrate_reception`.

    Attributes:
        station: The station's settings, with which the results are compared.
        model: The fitted model, for `predict_reception` and the audit.
        by_bearing: `bearing_deg`, `range_km`, `expected_range_km`, `loss_db`, `ships`, `shadowed`.
        by_day: `day`, `signal_db`, `ships`.
        by_hour: The hourly state of propagation; see `CalibratedModel.estimate_propagation`.
        by_ship: `mmsi`, `name`, and the transmitter's `offset_db`, `offset_error_db` and `hours`.
        outages: `start`, `end`, `duration_h`.
    """

    station: Station
    model: CalibratedModel
    by_bearing: pl.DataFrame
    by_day: pl.DataFrame
    by_hour: pl.DataFrame
    by_ship: pl.DataFrame
    outages: pl.DataFrame

    @property
    def effective_sensitivity_dbm(self) -> float | None:
        """The `sensitivity_dbm` that gives the measured range on the clearest bearings."""
        loss_db = get_clear_loss_db(self.by_bearing)
        return None if loss_db is None else self.station.sensitivity_dbm + loss_db

    def format_findings(self) -> list[str]:
        """Return one paragraph each on the installation, shadows, outages and changes."""
        paragraphs = [
            self._format_installation(),
            self._format_shadows(),
            self._format_outages(),
            self._format_change(),
        ]
        if self.model.typical_sent < STANDARD_SENT / 2:
            paragraphs.append(
                "The log looks downsampled. Message rates are fractions of its own reporting "
                "intervals, so the station may seem better than it is."
            )
        return [paragraph for paragraph in paragraphs if paragraph]

    def _format_installation(self) -> str:
        loss_db = get_clear_loss_db(self.by_bearing)
        if loss_db is None:
            return "Too few ships came near the limit of reception to rate the installation."
        clear = self.by_bearing.filter(pl.col("loss_db") <= loss_db)
        range_km, expected_km = clear.select(pl.mean("range_km", "expected_range_km")).row(0)
        if abs(loss_db) <= EXPECTED_WITHIN_DB:
            verdict = f"That is as expected, to within {EXPECTED_WITHIN_DB:.0f} dB."
        elif loss_db > 0:
            verdict = (
                f"That is {loss_db:.0f} dB worse than expected. The usual causes are local noise, "
                "a lossy cable, land in every direction, or too high an antenna_height_m."
            )
        else:
            verdict = (
                f"That is {-loss_db:.0f} dB better than expected: the antenna is higher or has "
                "more gain than the station file says, or the weather was favorable."
            )
        gain_db = self.model.climate_level * np.interp(range_km, RANGES_KM, self.model.shadow_db)
        if gain_db > EXPECTED_WITHIN_DB:
            verdict += f" This leaves out {gain_db:.0f} dB that the usual weather seems to add."
        return (
            f"On its clearest bearings the station receives half of a typical ship's messages at "
            f"{range_km:.0f} km. The station file's installation should do so at "
            f"{expected_km:.0f} km over open sea. {verdict}"
        )

    def _format_shadows(self) -> str:
        if self.by_bearing["shadowed"].is_null().all():
            return ""
        first_clear = self.by_bearing["shadowed"].fill_null(False).arg_min()
        runs = (
            pl.concat([self.by_bearing[first_clear:], self.by_bearing[:first_clear]])
            .with_columns(run=pl.col("shadowed").rle_id())
            .filter("shadowed")
            .group_by("run", maintain_order=True)
            .agg(
                start=(pl.first("bearing_deg") - SECTOR_DEG // 2) % 360,
                end=pl.last("bearing_deg") + SECTOR_DEG // 2,
                range_km=pl.median("range_km"),
            )
        )
        sectors = [f"{start}° to {end}° (range {km:.0f} km)" for _, start, end, km in runs.rows()]
        worse = f"over {SHADOWED_ABOVE_DB:.0f} dB worse than the clearest"
        text = (
            f"Shadowed bearings, {worse}: {'; '.join(sectors)}."
            if sectors
            else "No measured bearing is shadowed."
        )
        if unmeasured := self.by_bearing["shadowed"].null_count():
            text += f" {unmeasured} of {self.by_bearing.height} sectors had too few ships to tell."
        return text

    def _format_outages(self) -> str:
        if self.outages.is_empty():
            return "The station was never down."
        start, _, longest_h = self.outages.sort("duration_h").row(-1)
        count = "once" if self.outages.height == 1 else f"{self.outages.height:,} times"
        return (
            f"The station was down {count}, for {self.outages['duration_h'].sum():,.1f} h in all. "
            f"The longest outage began at {start:%Y-%m-%d %H:%M} UTC and took {longest_h:,.1f} h."
        )

    def _format_change(self) -> str:
        change = find_change(self.by_day)
        if change is None:
            return "The log is too short to tell whether reception has changed."
        if not change.is_significant:
            return "Reception has not changed by more than it varies from day to day."
        direction = "worsened" if change.change_db < 0 else "improved"
        return f"Reception {direction} by {abs(change.change_db):.0f} dB on about {change.day}."
