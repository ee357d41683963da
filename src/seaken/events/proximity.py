"""Runs of time in which two vessels are near each other.

Tracks are interpolated to common time slots, one partition of vessels at a time. The samples are
then searched one range of slots at a time. Runs hold integer sums, so that those of consecutive
ranges merge to exactly what one range would give.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from seaken.behavior.episodes import add_episode_columns
from seaken.events.geometry import M_PER_DEGREE
from seaken.events.particulars import has_ship_type
from seaken.events.stays import is_near_quay
from seaken.events.steps import MAX_STATIONARY_GAP_S, Integers, Steps
from seaken.geo.coastline import is_near_land
from seaken.geo.geodesy import to_ecef_km, wrap_degrees
from seaken.geo.shoreline_data import expand_counts
from seaken.tracks.segmentation import MAX_GAP_S, TRACKS_PER_MMSI

SLOT_S = 300
NEAR_M, SLOW_KN = 500, 2.0
MAX_BUNKER_LENGTH_M, MIN_HOST_LENGTH_M = 140.0, 70.0
ABEAM_M = (8.0, 70.0)
"""At a berth, a bunker tanker's antenna is this far from the center line of the ship it serves."""
SHORE_KM = 0.3
MAX_BREAK_SLOTS = 6
"""A run continues through this many slots in which the vessels are apart."""
MAX_SILENCE_S = MAX_STATIONARY_GAP_S

SAMPLES = pl.Schema(
    {
        "slot": pl.Int32(),
        "vessel": pl.Int64(),  # the MMSI followed by the six-digit `hull`
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "speed_kn": pl.Float32(),
        "heading": pl.Int16(),
        "at_rest": pl.Boolean(),
        "at_berth": pl.Boolean(),
        "is_small": pl.Boolean(),
        "is_bunker": pl.Boolean(),
        "alongside_m": pl.Float32(),  # the largest distance between antennas when alongside
        "is_observed": pl.Boolean(),
        "is_first": pl.Boolean(),  # of a sequence of slots with known positions
        "is_last": pl.Boolean(),
        "gap_s": pl.Int32(),  # the reporting gap that contains or adjoins the slot, or 0
    }
)
PAIR = ("vessel", "other_vessel", "is_alongside")
_COUNTS = ("slot_count", "observed_count", "rest_count", "berth_count", "abeam_count", "slow_count")
_SUMS = (*_COUNTS, "distance_sum_m", "speed_sum_dkn")
_FIRSTS = ("first_slot", "lat", "lon", "starts_unobserved")
_LASTS = ("last_slot", "ends_unobserved", "last_gap_s")


class _RestStates(NamedTuple):
    """Whether each report's episode is a stay, is moored near land, and is moored at the shore."""

    at_rest: np.ndarray
    at_berth: np.ndarray
    at_shore: np.ndarray


def sample_positions(classified: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    """Interpolate complete vessels' classified reports to `SAMPLES`.

    Small craft moored at the shore are omitted, since they can only be neighbors. If `classified`
    has been through `add_episode_columns`, that work is not repeated.
    """
    steps = Steps.from_tracks(classified)
    at_rest, at_berth, at_shore = _find_rest_states(classified)
    mmsi = classified["mmsi"].to_numpy()
    vessel_starts = np.flatnonzero(np.diff(mmsi, prepend=mmsi[:1] - 1))
    traits = _describe_vessels(classified.select("mmsi", "transceiver")[vessel_starts], vessels)
    vessel_index = np.repeat(np.arange(len(traits)), np.diff(vessel_starts, append=len(mmsi)))
    is_omitted = at_shore & traits["is_small"].to_numpy()[vessel_index]

    next_slot = np.ceil(steps.seconds / SLOT_S).astype(np.int64)
    slot_counts = np.diff(next_slot, append=next_slot[-1:]) * (steps.connected & ~is_omitted)
    row, offset = expand_counts(slot_counts)
    slot = next_slot[row] + offset
    duration_s = steps.duration_s[row]
    lat, lon = steps.interpolate_positions(row, (slot * SLOT_S - steps.seconds[row]) / duration_s)

    sequence_ends = np.flatnonzero(~steps.connected)
    sequence = np.searchsorted(sequence_ends, row)
    last_row, first_row = sequence_ends[sequence], np.append(0, sequence_ends + 1)[sequence]
    is_first, is_last = slot == next_slot[first_row], slot == next_slot[last_row] - 1
    vessel = mmsi * TRACKS_PER_MMSI + classified["hull"].to_numpy()
    interval_s = np.append(np.diff(steps.seconds) * (np.diff(vessel) == 0), 0)
    interval_s[(interval_s <= MAX_GAP_S) | (interval_s > MAX_SILENCE_S)] = 0
    adjoining_s = np.maximum(is_first * interval_s[first_row - 1], is_last * interval_s[last_row])
    samples = traits[vessel_index[row]].with_columns(
        classified["heading"].gather(row),
        slot=slot,
        vessel=vessel[row],
        lat=lat,
        lon=lon,
        speed_kn=np.nan_to_num(steps.compute_speeds_kn(classified["sog"])[row]),
        at_rest=at_rest[row],
        at_berth=at_berth[row],
        is_observed=duration_s <= MAX_GAP_S,
        is_first=is_first,
        is_last=is_last,
        gap_s=np.maximum(interval_s[row], adjoining_s),
    )
    return samples.select(SAMPLES.names()).cast(SAMPLES)


def find_proximity_runs(samples: pl.DataFrame) -> pl.DataFrame:
    """Return the runs within `NEAR_M`, and again those alongside, in all samples of some slots."""
    first, second = _find_candidate_pairs(samples)
    one, other = samples[first], samples[second]
    north_m = (other["lat"] - one["lat"]) * M_PER_DEGREE
    east_deg = wrap_degrees((other["lon"] - one["lon"]).to_numpy())
    east_m = one["lat"].radians().cos() * east_deg * M_PER_DEGREE
    distance_m = (north_m**2 + east_m**2).sqrt()
    heading = (
        one["heading"].zip_with(~one["is_bunker"], other["heading"]).cast(pl.Float64).radians()
    )
    abeam_m = (east_m * heading.cos() - north_m * heading.sin()).abs()

    is_observed = one["is_observed"] & other["is_observed"]

    # A craft that is moored to a ship at anchor is not at a berth.
    is_anchored_ship = pl.col("at_rest") & ~pl.col("at_berth") & ~pl.col("is_small")
    has_anchored_ship = (
        one.select(is_anchored_ship).to_series() | other.select(is_anchored_ship).to_series()
    )

    def get_maximum(name: str) -> pl.Expr:
        return pl.max_horizontal(one[name], other[name])

    slots = pl.select(
        vessel=one["vessel"],
        other_vessel=other["vessel"],
        is_alongside=distance_m <= get_maximum("alongside_m"),
        first_slot=one["slot"],
        last_slot=one["slot"],
        lat=one["lat"],
        lon=one["lon"],
        starts_unobserved=one["is_first"] | other["is_first"] | ~is_observed,
        ends_unobserved=one["is_last"] | other["is_last"] | ~is_observed,
        last_gap_s=get_maximum("gap_s"),
        gap_s=get_maximum("gap_s"),
        slot_count=pl.repeat(1, len(one), dtype=pl.Int32),
        observed_count=is_observed,
        rest_count=one["at_rest"] | other["at_rest"],
        berth_count=(one["at_berth"] | other["at_berth"]) & ~has_anchored_ship,
        abeam_count=abeam_m.is_between(*ABEAM_M).fill_null(True),
        slow_count=one["speed_kn"] + other["speed_kn"] <= 2 * SLOW_KN,
        distance_sum_m=distance_m.round(),
        speed_sum_dkn=(5 * (one["speed_kn"] + other["speed_kn"])).round(),
    ).filter(distance_m <= NEAR_M)
    slots = slots.with_columns(pl.col(_SUMS).cast(pl.Int64))
    return merge_runs(
        pl.concat([slots.filter("is_alongside"), slots.with_columns(is_alongside=False)])
    )


def merge_runs(runs: pl.DataFrame) -> pl.DataFrame:
    """Merge a pair's runs across short breaks, and across a silence that ends alongside again."""
    break_slots = pl.col("first_slot") - pl.col("last_slot").shift() - 1
    spans_silence = (
        pl.col("ends_unobserved").shift()
        & pl.col("starts_unobserved")
        & (break_slots <= pl.col("last_gap_s").shift() / SLOT_S + MAX_BREAK_SLOTS)
    )
    is_same_pair = pl.all_horizontal(pl.col(PAIR) == pl.col(PAIR).shift())
    continues = is_same_pair & ((break_slots <= MAX_BREAK_SLOTS) | spans_silence)
    return (
        runs.sort(*PAIR, "first_slot")
        .group_by((~continues.fill_null(False)).cum_sum().alias("run"), maintain_order=True)
        .agg(pl.first(*PAIR, *_FIRSTS), pl.last(*_LASTS), pl.sum(*_SUMS), pl.max("gap_s"))
        .drop("run")
    )


def _find_rest_states(classified: pl.DataFrame) -> _RestStates:
    reports = classified if "smoothed" in classified.columns else add_episode_columns(classified)
    starts = np.flatnonzero(np.diff(reports["episode"].to_numpy(), prepend=0))
    lengths = np.diff(starts, append=len(reports))
    episodes = reports.select("smoothed", "lat", "lon")[starts + lengths // 2]
    at_rest = episodes["smoothed"].is_in(["anchored", "moored"]).to_numpy()
    at_berth = (episodes["smoothed"] == "moored").to_numpy().copy()
    moored = episodes.filter(at_berth)
    at_berth[at_berth] = is_near_quay(moored["lat"].to_numpy(), moored["lon"].to_numpy())
    at_shore, berths = at_berth.copy(), episodes.filter(at_berth)
    at_shore[at_berth] = is_near_land(SHORE_KM, berths["lat"], berths["lon"])
    return _RestStates(*(mask.repeat(lengths) for mask in (at_rest, at_berth, at_shore)))


def _describe_vessels(first_reports: pl.DataFrame, vessels: pl.DataFrame) -> pl.DataFrame:
    """Return `is_small`, `is_bunker` and `alongside_m` for each row of `first_reports`."""
    is_leisure = has_ship_type("pleasure", "sailing") | (pl.col("transceiver") == "B")
    is_workboat = has_ship_type("fishing", "towing", "tug", "pilot", "port_tender")
    known_length_m = pl.when(pl.col("length_m") > 0).then("length_m")
    length_m = known_length_m.fill_null(
        pl.when(has_ship_type("cargo", "tanker"))
        .then(220)
        .when(is_workboat)
        .then(30)
        .when(is_leisure)
        .then(15)
        .otherwise(100)
    )
    is_bunker = has_ship_type("tanker") & (known_length_m <= MAX_BUNKER_LENGTH_M).fill_null(False)
    static_data = vessels.select("mmsi", "ship_type", "length_m")
    return first_reports.join(static_data, on="mmsi", how="left", maintain_order="left").select(
        is_small=(length_m < MIN_HOST_LENGTH_M) & ~is_bunker,
        is_bunker=is_bunker,
        alongside_m=(50 + 0.65 * length_m).clip(upper_bound=280),
    )


def _find_candidate_pairs(samples: pl.DataFrame) -> tuple[Integers, Integers]:
    """Return the rows of simultaneous samples within about `NEAR_M`, the lower `vessel` first.

    Samples are sorted by slot, by band of the Earth-centered z, and by x. The neighbors of a
    sample then lie in three contiguous ranges. Two vessels at berths pair only if one is a bunker.
    """
    x, y, z = 1000 * to_ecef_km(samples["lat"].to_numpy(), samples["lon"].to_numpy()).T
    slot = samples["slot"].to_numpy().astype(np.int64)
    band = (slot - slot.min(initial=2**31) << 15) + (z // NEAR_M).astype(np.int64) + 2**14
    keys = (band << 24) + x.astype(np.int64) + 2**23
    order = np.argsort(keys)
    keys, y, z = keys[order], y[order], z[order]
    is_active = (~samples["at_berth"] | samples["is_bunker"]).to_numpy()[order]
    vessel, active = samples["vessel"].to_numpy()[order], np.flatnonzero(is_active)
    pairs = []
    for band_offset in (-1, 0, 1):
        centers = keys[active] + (band_offset << 24)
        low, high = (np.searchsorted(keys, centers + side * (NEAR_M + 2)) for side in (-1, 1))
        query, offset = expand_counts(high - low)
        one, other = active[query], low[query] + offset
        is_distinct = vessel[one] // TRACKS_PER_MMSI != vessel[other] // TRACKS_PER_MMSI
        is_near = np.hypot(y[one] - y[other], z[one] - z[other]) <= NEAR_M + 2
        keep = is_distinct & is_near & (~is_active[other] | (one < other))
        pairs.append(np.stack([one[keep], other[keep]]))
    one, other = np.hstack(pairs)
    swap = vessel[one] > vessel[other]
    return order[np.where(swap, other, one)], order[np.where(swap, one, other)]
