"""Encounters: two vessels together for a sustained time, and what kind of meeting it is."""

from collections.abc import Sequence

import polars as pl

from seaken.ais.schema import TIME, VESSELS, conform_to_schema
from seaken.events.particulars import (
    PARTICULARS,
    add_particulars,
    has_ship_type,
    is_daughter_craft,
)
from seaken.events.proximity import (
    MAX_BUNKER_LENGTH_M,
    SLOT_S,
    find_proximity_runs,
    merge_runs,
    sample_positions,
)
from seaken.events.stays import ANCHORAGE, BERTH, QUAY_KM, is_large_ship, locate_stays
from seaken.events.steps import compute_hours
from seaken.events.zones import Zone
from seaken.geo.coastline import is_near_land
from seaken.tracks.segmentation import TRACKS_PER_MMSI

ENCOUNTERS = pl.Schema(
    {
        "mmsi": pl.Int64(),
        **PARTICULARS,
        "other_mmsi": pl.Int64(),
        **{f"other_{name}": dtype for name, dtype in PARTICULARS.items()},
        "kind": pl.String(),
        "context": pl.String(),
        "motion": pl.String(),
        "start": TIME,
        "end": TIME,
        "duration_h": pl.Float64(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "separation_m": pl.Float64(),
        "mean_sog": pl.Float64(),
        "gap_h": pl.Float64(),
        "start_observed": pl.Boolean(),
        "end_observed": pl.Boolean(),
        "port": pl.String(),
        "zone": pl.String(),
    }
)

MIN_ALONGSIDE_H = 0.5
MIN_NEARBY_H, OFFSHORE_KM = 2.0, 10.0
"""Global Fishing Watch's rule, with the distance from land in place of that from an anchorage."""
MAX_DRIFT_KN = 1.5
MAX_BUNKER_LENGTH_RATIO = 0.8
MAX_ANCHORAGE_SEPARATION_M = 100.0
"""Small craft anchor this close, so a wider separation near land needs a ship that explains it."""
SERVICE_TYPES = (
    "pilot",
    "port_tender",
    "dredging",
    "search_and_rescue",
    "law_enforcement",
    "anti_pollution",
)


def find_encounters(
    classified: pl.DataFrame,
    vessels: pl.DataFrame,
    zones: Sequence[Zone] = (),
    all_kinds: bool = False,
) -> pl.DataFrame:
    """Find the encounters among classified reports that fit in memory.

    Args:
        classified: Classified reports of all vessels, sorted by `track` and `time`.
        vessels: Their `VESSELS` rows.
        zones: The user's ports, terminals and anchorages.
        all_kinds: Whether to keep neighbors, tugs and service craft near land, and ships' boats.

    Returns:
        An `ENCOUNTERS` table, sorted by `start`.
    """
    runs = find_proximity_runs(sample_positions(classified, vessels))
    encounters = describe_encounters([runs], vessels, zones)
    return conform_to_schema(
        encounters if all_kinds else encounters.filter("is_listed"), ENCOUNTERS
    )


def describe_encounters(
    runs: Sequence[pl.DataFrame], vessels: pl.DataFrame, zones: Sequence[Zone] = ()
) -> pl.DataFrame:
    """Return the `ENCOUNTERS` columns, and `is_listed`: whether a row is listed by default.

    Args:
        runs: The results of `find_proximity_runs` for disjoint ranges of slots.
        vessels: The `VESSELS` rows.
        zones: The user's ports, terminals and anchorages.
    """
    encounters = _select_sustained_runs(merge_runs(pl.concat(runs)))
    identities = conform_to_schema(vessels, VESSELS).select("mmsi", "call_sign")
    for prefix in ("", "other_"):
        encounters = add_particulars(encounters, vessels, prefix).join(
            identities.select(pl.all().name.prefix(prefix)), on=f"{prefix}mmsi", how="left"
        )
    encounters = _add_context(encounters, zones).with_columns(kind=_classify_kind())
    kind = pl.col("kind")
    is_listed = (kind == "transfer") | (pl.col("is_offshore") & (kind != "own_boat"))
    return encounters.select(*ENCOUNTERS, is_listed=is_listed).sort(
        "start", "mmsi", "other_mmsi", "end"
    )


def _select_sustained_runs(runs: pl.DataFrame) -> pl.DataFrame:
    """Keep the long runs alongside, and the long and slow nearby runs that contain none."""

    def to_time(slot: str) -> pl.Expr:
        return (pl.col(slot).cast(pl.Int64) * SLOT_S * 1_000_000).cast(TIME)

    slot_count = pl.col("slot_count")
    runs = runs.with_columns(
        mmsi=pl.col("vessel") // TRACKS_PER_MMSI,
        other_mmsi=pl.col("other_vessel") // TRACKS_PER_MMSI,
        start=to_time("first_slot"),
        end=to_time("last_slot"),
        duration_h=compute_hours(to_time("first_slot"), to_time("last_slot")),
        separation_m=(pl.col("distance_sum_m") / slot_count).round(),
        mean_sog=(pl.col("speed_sum_dkn") / (10 * slot_count)).round(1),
        gap_h=(pl.col("gap_s") / 3600).round(2),
        start_observed=~pl.col("starts_unobserved"),
        end_observed=~pl.col("ends_unobserved"),
    )
    alongside = runs.filter("is_alongside", (slot_count - 1) * SLOT_S >= MIN_ALONGSIDE_H * 3600)
    nearby = runs.filter(
        ~pl.col("is_alongside"),
        (pl.col("duration_h") + SLOT_S / 3600) >= MIN_NEARBY_H,
        2 * pl.col("slow_count") * SLOT_S >= MIN_NEARBY_H * 3600,
    )
    pair = ["vessel", "other_vessel"]
    containing = nearby.join(alongside.select(*pair, inner="start"), on=pair).filter(
        pl.col("inner").is_between("start", "end")
    )
    nearby = nearby.join(containing, on=[*pair, "start"], how="anti")
    return pl.concat([alongside, nearby]).with_columns(
        pl.col("lat", "lon").round(5), pl.col("duration_h").round(2)
    )


def _is_usual(count_column: str) -> pl.Expr:
    return 2 * pl.col(count_column) >= pl.col("slot_count")


def _add_context(encounters: pl.DataFrame, zones: Sequence[Zone]) -> pl.DataFrame:
    """Add `context`, `motion`, `port`, `zone`, `is_inshore` and `is_offshore`."""
    at_berth, at_rest = _is_usual("berth_count"), _is_usual("rest_count")
    located = locate_stays(
        encounters.select(
            "lat",
            "lon",
            behavior=pl.when(at_berth).then(pl.lit("moored")).otherwise(pl.lit("anchored")),
            ship_type=pl.when(is_large_ship()).then("ship_type").otherwise("other_ship_type"),
            length_m=pl.when(is_large_ship()).then("length_m").otherwise("other_length_m"),
        ),
        zones,
    )
    is_inshore, is_coastal = (
        pl.Series(is_near_land(radius_km, encounters["lat"], encounters["lon"]))
        for radius_km in (QUAY_KM, OFFSHORE_KM)
    )
    context = (
        pl.when(at_berth | (located["role"] == BERTH) | (is_inshore & ~at_rest))
        .then(pl.lit("in_port"))
        .when(
            at_rest & (located["role"] == ANCHORAGE) & (located["port"].is_not_null() | is_inshore)
        )
        .then(pl.lit("at_anchorage"))
        .otherwise(pl.lit("at_sea"))
    )
    motion = (
        pl.when(at_berth)
        .then(pl.lit("moored"))
        .when(at_rest)
        .then(pl.lit("anchored"))
        .when(pl.col("mean_sog") <= MAX_DRIFT_KN)
        .then(pl.lit("drifting"))
        .otherwise(pl.lit("underway"))
    )
    return encounters.with_columns(
        located["zone"],
        context=context,
        motion=motion,
        port=pl.when(context != "at_sea").then(located["port"]),
        is_inshore=is_inshore,
        is_offshore=~is_coastal & ~is_inshore,
    )


def _classify_kind() -> pl.Expr:
    def has_either_type(*families: str) -> pl.Expr:
        return has_ship_type(*families) | has_ship_type(*families, column="other_ship_type")

    are_ships = is_large_ship() & is_large_ship("other_")
    has_ship = is_large_ship() | is_large_ship("other_")
    has_length = pl.any_horizontal(pl.col("length_m", "other_length_m") > 0).fill_null(False)
    is_close = pl.col("separation_m") <= MAX_ANCHORAGE_SEPARATION_M
    is_anchored = pl.col("context") == "at_anchorage"
    max_inshore_m = MAX_ANCHORAGE_SEPARATION_M * pl.when(has_ship).then(1.0).otherwise(0.5)
    is_bunkering = (_is_bunker("", "other_") | _is_bunker("other_", "")) & _is_usual("abeam_count")
    is_plausible = (
        pl.when(_is_usual("berth_count"))
        .then(is_bunkering)
        .when(pl.col("is_inshore") & ~has_length & (pl.col("separation_m") > max_inshore_m))
        .then(False)
        .when(pl.col("context") == "in_port")
        .then(are_ships & (pl.col("mean_sog") <= MAX_DRIFT_KN))
        .when("is_offshore")
        .then(True)
        .when(has_either_type("pleasure", "sailing"))
        .then(has_ship & is_close)
        .otherwise(is_close | has_either_type("tanker") | (has_ship & has_length) | ~is_anchored)
    )
    was_seen = (pl.col("observed_count") > 0) | (are_ships & (pl.col("context") != "in_port"))
    is_alongside = pl.col("is_alongside") & was_seen
    return (
        pl.when(_is_own_boat())
        .then(pl.lit("own_boat"))
        .when(is_alongside & has_either_type("towing", "tug"))
        .then(pl.lit("tug"))
        .when(is_alongside & has_either_type(*SERVICE_TYPES))
        .then(pl.lit("service_craft"))
        .when(is_alongside & is_plausible)
        .then(pl.lit("transfer"))
        .when("is_offshore")
        .then(pl.lit("nearby"))
        .otherwise(pl.lit("neighbors"))
    )


def _is_bunker(prefix: str, host_prefix: str) -> pl.Expr:
    length_m, host_length_m = pl.col(f"{prefix}length_m"), pl.col(f"{host_prefix}length_m")
    return (
        has_ship_type("tanker", column=f"{prefix}ship_type")
        & length_m.is_between(1, MAX_BUNKER_LENGTH_M)
        & (length_m <= MAX_BUNKER_LENGTH_RATIO * host_length_m)
    ).fill_null(False)


def _is_own_boat() -> pl.Expr:
    """Test for a daughter craft's MMSI, a shared identity, or a name such as `T/T MOTHER`."""
    boat_words = r"^(T/?T|TENDER( TO)?)\b|\b(TENDER|LIFE ?BOAT|RESCUE BOAT|FRC|MOB|LB)[ -]?\d*$"

    def is_named_after(name: str, parent: str) -> pl.Expr:
        stem = pl.col(name).str.replace(boat_words, "").str.strip_chars()
        return (stem != pl.col(name)) & (stem == pl.col(parent))

    return pl.any_horizontal(
        is_daughter_craft(pl.col("mmsi", "other_mmsi")),
        (pl.col("imo") == pl.col("other_imo")) & (pl.col("imo") >= 1_000_000),
        (pl.col("call_sign") == pl.col("other_call_sign"))
        & pl.col("call_sign").str.contains(r"^\w*[A-Z]\w*\d\w*$"),
        is_named_after("name", "other_name"),
        is_named_after("other_name", "name"),
    ).fill_null(False)
