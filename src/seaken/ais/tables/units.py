"""Inference of a table's units and axis order from its values and its vessels' motion."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from seaken.ais.tables.column_aliases import RAW_DEGREES, UNITS
from seaken.ais.tables.columns import ColumnMapping
from seaken.ais.tables.hints import format_column_option
from seaken.ais.tables.motion import (
    build_report_pairs,
    compare_with_motion,
    compute_agreement,
    list_stationary_speeds,
)
from seaken.ais.tables.static_data import MAX_DRAUGHT_M
from seaken.errors import SeakenError

MAX_USUAL_KN = 30
"""Few ships are faster, so many integer speeds above it leave the unit in doubt."""

_POSITION_UNITS = {unit: UNITS["lat"][unit] for unit in ("raw", "e5", "e6", "e7", "milliminutes")}
_RAW_NO_POSITION = (91 * 600_000, 181 * 600_000)
_LONG_RANGE = pl.col("message_type").eq_missing(27)
_AIRCRAFT_MMSIS = (111_000_000, 111_999_999)
_SAMPLE_ROWS = 10_000
_MAX_NOISE_TENTHS = 10
_MIN_PAIRS, _MIN_PAIRS_FOR_SMALL_FACTOR = 2, 10

type PairSource = Callable[[], pl.DataFrame]


@dataclass
class UnitResolver:
    """Decides the units of one table. A decision holds for the table's later chunks.

    Attributes:
        warn: Logs a decision that is not the standard unit.
        scales: The factor to the canonical unit of each field that is decided.
    """

    source_name: str
    warn: Callable[[str], None]
    scales: dict[str, float] = field(default_factory=dict)
    is_swapped: bool | None = None

    def resolve_report_units(self, fields: pl.DataFrame, mapping: ColumnMapping) -> pl.DataFrame:
        """Fill `scales`, and return `fields` (with `mmsi` and `time`) in the right axis order."""
        self.scales |= {name: c.scale for name, c in mapping.columns.items() if c.is_declared}
        if mapping.layout.has_standard_units or "lat" not in fields.columns:
            return fields
        has_raw_positions = _has_integer_positions(fields) and "lat" not in self.scales
        is_raw = mapping.layout.scales.get("lat") == RAW_DEGREES
        if has_raw_positions or self.scales.get("lat") == RAW_DEGREES:
            fields, has_long_range = _convert_long_range_units(fields)
            is_raw |= has_long_range
        get_pairs = cache(lambda: build_report_pairs(fields))
        if "cog" in fields.columns and "cog" not in self.scales:
            self._resolve_course(fields["cog"])
        if has_raw_positions:
            self._resolve_position(fields, mapping, get_pairs, is_raw)
        if self.is_swapped is None and not mapping.has_explicit_axes:
            self._resolve_axis_order(fields, "lat" in mapping.columns, get_pairs)
        if "sog" in fields.columns and "sog" not in self.scales:
            self._resolve_speed(fields, mapping, get_pairs)
        return fields.rename({"lat": "lon", "lon": "lat"}) if self.is_swapped else fields

    def resolve_draught_scale(self, draughts: pl.Series, mapping: ColumnMapping) -> float:
        """Return the factor from `draughts`, a few values for each vessel, to metres."""
        values = draughts.filter(draughts > 0)
        if "draught_m" in self.scales or mapping.layout.has_standard_units or values.is_empty():
            return self.scales.get("draught_m", 1.0)
        too_deep = values.filter(values > MAX_DRAUGHT_M)
        is_often_too_deep = 2 * len(too_deep) >= len(values) or (
            too_deep.n_unique() >= 3 and 10 * len(too_deep) >= len(values)
        )
        is_raw = "draught_m" in mapping.layout.scales and (
            "lat" not in mapping.layout.scales or self.scales.get("lat") == RAW_DEGREES
        )
        name = mapping.columns["draught_m"].name
        if _is_integral(values) and 10 * (values > 255).sum() < len(values):
            if is_often_too_deep or is_raw:
                self.scales["draught_m"] = 0.1
                self.warn(f"the draughts in {name} are read in tenths of a metre")
        elif is_often_too_deep:
            options = (
                format_column_option(f"draught_{u}", name) for u in ("ft", "dm", "cm", "mm", "m")
            )
            raise SeakenError(
                f"{self.source_name}: many draughts are over AIS's limit of {MAX_DRAUGHT_M} m. "
                f"Specify the unit: {', or '.join(options)}"
            )
        return self.scales.get("draught_m", 1.0)

    def _resolve_course(self, courses: pl.Series) -> None:
        if not _is_integral(courses):
            self.scales["cog"] = 1.0
            return
        valid = courses.filter(
            courses.is_between(1, 35_999) & ~courses.is_in([360.0, 511.0, 3600.0])
        )
        for limit, scale, words in ((3600, 0.01, "hundredths"), (360, 0.1, "tenths")):
            if len(valid) and 5 * (valid > limit).sum() >= len(valid):
                self.scales["cog"] = scale
                self.warn(f"courses are read in {words} of a degree")
                return

    def _resolve_position(
        self, fields: pl.DataFrame, mapping: ColumnMapping, get_pairs: PairSource, is_raw: bool
    ) -> None:
        lat, lon = fields["lat"].abs(), fields["lon"].abs()
        units = [
            unit
            for unit, scale in _POSITION_UNITS.items()
            if 10 * ((lat * scale > 91.001) | (lon * scale > 360)).sum() <= lat.count()
        ]
        if is_raw or ((lat == _RAW_NO_POSITION[0]) & (lon == _RAW_NO_POSITION[1])).any():
            units = ["raw"]
        elif len(units) > 1:
            agreements = {unit: self._score_position_unit(get_pairs(), unit) for unit in units}
            best = max(agreements.values())
            if best >= 0.6:
                units = [unit for unit in units if agreements[unit] > best - 0.3]
        if len(units) != 1:
            axes = [(axis, mapping.columns.get(axis)) for axis in ("lat", "lon")]
            options = [
                " ".join(format_column_option(f"{a}_{unit}", c.name) for a, c in axes if c)
                for unit in units
            ]
            raise SeakenError(
                f"{self.source_name}: the positions are not in degrees. Convert them to WGS 84"
                + f", or specify the unit (raw is 1/600,000 degree): {', or '.join(options)}"
                * any(options)
            )
        self.scales["lat"] = self.scales["lon"] = _POSITION_UNITS[units[0]]
        self.warn(f"positions are read in 1/{round(1 / self.scales['lat']):,} degree")
        if units == ["raw"] and "cog" in fields.columns and _is_integral(fields["cog"]):
            self.scales.setdefault("cog", 0.1)

    def _score_position_unit(self, pairs: pl.DataFrame, unit: str) -> float:
        """Return the fraction of moving `pairs` whose speed agrees, in knots or in tenths."""
        ratios = compare_with_motion(pairs, _POSITION_UNITS[unit], 1)["speed_ratio"]
        factors: tuple[int, ...] = (10,) if self.scales.get("cog") == 0.1 else (1, 10)
        if not _is_integral(2 * pairs["sog"]):  # each is the mean of two speeds
            factors = (1,)
        if "sog" in self.scales:
            ratios, factors = ratios * self.scales["sog"], (1,)
        agreement = max(compute_agreement(ratios, factor, 1.2) for factor in factors)
        return agreement if ratios.count() >= _MIN_PAIRS else 0

    def _compare_with_motion(self, pairs: pl.DataFrame, is_swapped: bool) -> pl.DataFrame:
        scales = (abs(self.scales.get("lat", 1.0)), self.scales.get("cog", 1.0))
        return compare_with_motion(pairs, *scales, is_swapped)

    def _resolve_axis_order(
        self, fields: pl.DataFrame, is_named: bool, get_pairs: PairSource
    ) -> None:
        if min(self.scales.get("lat", 1), self.scales.get("lon", 1)) < 0:
            return
        sample = fields.select("lat", "lon").gather_every(fields.height // _SAMPLE_ROWS + 1)
        lat, lon = (sample[axis].abs() * self.scales.get(axis, 1.0) for axis in ("lat", "lon"))
        swapped_count = (lat.is_between(90, 180, "right") & (lon <= 90) & (lat != 91)).sum()
        ordered_count = (lon.is_between(90, 180, "right") & (lat <= 90)).sum()
        is_common = 2 * swapped_count > len(lat) or swapped_count >= max(20, len(lat) / 20)
        if is_common and swapped_count > 10 * ordered_count:
            self.is_swapped = True
        elif 2 * ordered_count > len(lat):
            self.is_swapped = False
        else:
            self.is_swapped = self._infer_swap_from_motion(get_pairs(), is_named)
        if self.is_swapped:
            self.warn("latitude and longitude are swapped in the file, and are read accordingly")

    def _infer_swap_from_motion(self, pairs: pl.DataFrame, is_named: bool) -> bool | None:
        """Return whether only the swapped axes agree with the reports; None without evidence.

        Columns that are named for their axis are swapped only on stronger evidence.
        """
        ordered = self._compare_with_motion(pairs, is_swapped=False)
        courses = ordered["course_agrees"]
        if courses.count() >= _MIN_PAIRS and courses.sum() > 0.3 * courses.count():
            return False
        swapped = self._compare_with_motion(pairs, is_swapped=True)
        speed_agreements = [
            max(compute_agreement(motion["speed_ratio"], factor, 1.1) for factor in (1, 10))
            for motion in (ordered, swapped)
        ]
        speeds_favor_swap = speed_agreements[0] < 0.4 and speed_agreements[1] > 0.7
        courses = swapped["course_agrees"]
        if courses.count() < _MIN_PAIRS:
            has_evidence = swapped["speed_ratio"].count() >= _MIN_PAIRS_FOR_SMALL_FACTOR
            return speeds_favor_swap if has_evidence else None
        has_many_courses = swapped.filter("course_agrees")["cog"].n_unique() >= 10
        is_corroborated = not is_named or has_many_courses or speeds_favor_swap
        return courses.sum() >= 0.7 * courses.count() and is_corroborated

    def _resolve_speed(
        self, fields: pl.DataFrame, mapping: ColumnMapping, get_pairs: PairSource
    ) -> None:
        motion = self._compare_with_motion(get_pairs(), bool(self.is_swapped))
        unit, name, layout = _infer_speed_unit(motion), mapping.columns["sog"].name, mapping.layout
        if unit is None and _has_unknown_speed_unit(motion):
            raise SeakenError(
                f"{self.source_name}: the speeds are not in knots, as the vessels' motion shows. "
                f"Specify the unit: {format_column_option('sog_kn', name)}"
                ", or sog_x10, sog_x100, sog_kmh, sog_ms, sog_cms or sog_mms"
            )
        if unit is None and _is_integral(fields["sog"]):
            is_raw = self.scales.get("lat") == RAW_DEGREES
            is_usually_scaled = "sog" in layout.scales and "lat" not in layout.scales
            if is_raw or is_usually_scaled or self._contradicts_knots(get_pairs()):
                unit = "x10"
            elif (is_too_high := _has_implausible_speeds(fields)) or (
                layout.may_be_scaled and fields["sog"].max()
            ):
                cause = (
                    "many speeds are too high for knots" if is_too_high else "speeds are integers"
                )
                raise SeakenError(
                    f"{self.source_name}: {cause}, and no vessel's motion shows their unit. "
                    f"Specify it: {format_column_option('sog_x10', name)} for tenths, "
                    f"or {format_column_option('sog_kn', name)}"
                )
        if unit:
            self.scales["sog"] = UNITS["sog"][unit]
        if words := {"x10": "tenths of a knot", "kmh": "km/h", "ms": "m/s"}.get(unit or ""):
            self.warn(f"the speeds in {name} are read in {words}")

    def _contradicts_knots(self, pairs: pl.DataFrame) -> bool:
        """Return whether vessels lie still at various low speeds, as at 0.1 to 0.5 kn in tenths."""
        speeds = list_stationary_speeds(pairs, abs(self.scales.get("lat", 1.0)))
        noise = speeds.filter("is_stationary", pl.col("sog") <= _MAX_NOISE_TENTHS)["sog"]
        is_common = len(noise) >= max(_MIN_PAIRS_FOR_SMALL_FACTOR, 0.7 * len(speeds))
        return is_common and noise.n_unique() >= 3


def _has_unknown_speed_unit(motion: pl.DataFrame) -> bool:
    """Return whether varied speeds are all far from the motion, by a common factor."""
    ratios = motion["speed_ratio"].drop_nulls().sort()
    if len(ratios) < 2 * _MIN_PAIRS_FOR_SMALL_FACTOR or motion["sog"].n_unique() < 5:
        return False
    median = ratios[len(ratios) // 2]
    return not 1 / 3 < median < 3 and compute_agreement(ratios, median, 1.35) > 0.6


def _infer_speed_unit(motion: pl.DataFrame) -> str | None:
    """Return the unit suffix with which most reported speeds agree with the motion, if any."""
    ratios = motion["speed_ratio"]
    if ratios.count() and compute_agreement(ratios, 1, 1.35) > 0.5:
        return "kn"
    if ratios.count() >= _MIN_PAIRS and compute_agreement(ratios, 11, 1.4) > 0.5:
        return "x10"
    ratios = motion.filter("is_straight")["speed_ratio"]
    if ratios.count() >= _MIN_PAIRS_FOR_SMALL_FACTOR:
        for unit in ("kmh", "ms"):
            if compute_agreement(ratios, 1 / UNITS["sog"][unit], 1.12) > 0.6:
                return unit
    return None


def _has_implausible_speeds(fields: pl.DataFrame) -> bool:
    """Return whether many moving ships, or many speeds, are over `MAX_USUAL_KN`."""
    sog = pl.col("sog")
    is_ship = ~pl.col("mmsi").is_between(*_AIRCRAFT_MMSIS)
    if "message_type" in fields.columns:
        is_ship &= ~pl.col("message_type").is_in([9, 27]).fill_null(False)
    ships = fields.filter(is_ship, ~sog.is_in([63.0, 102.0, 1023.0]), sog < 1023)
    too_high = ships["sog"].filter(ships["sog"] > MAX_USUAL_KN)
    if too_high.is_empty():
        return False
    if too_high.n_unique() >= 3 and 10 * len(too_high) >= (ships["sog"] > 0).sum():
        return True
    medians = ships.group_by("mmsi").agg(sog.median()).filter(sog > 0)["sog"]
    return 10 * (medians > MAX_USUAL_KN).sum() >= max(len(medians), 1)


def _is_integral(values: pl.Series) -> bool:
    return all((rows == rows.floor()).all() for rows in (values.head(1000), values))


def _has_integer_positions(fields: pl.DataFrame) -> bool:
    lat, lon = fields["lat"], fields["lon"]
    if not (_is_integral(lat) and _is_integral(lon)):
        return False
    return 2 * ((lat.abs() > 360) | (lon.abs() > 360)).sum() > lat.count()


def _convert_long_range_units(fields: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """Convert raw message 27 (1/600 degree, knots, degrees) to the units of raw message 1."""
    if "message_type" not in fields.columns:
        return fields, False
    rows = fields.filter(_LONG_RANGE)
    if rows.is_empty() or (rows["lat"].abs() > 2**16).any() or (rows["lon"].abs() > 2**17).any():
        return fields, False
    factors = {"lat": 1000, "lon": 1000, "sog": 10, "cog": 10}
    converted = fields.with_columns(
        pl.col(name) * pl.when(_LONG_RANGE).then(factor).otherwise(1)
        for name, factor in factors.items()
        if name in fields.columns
    )
    return converted, True
