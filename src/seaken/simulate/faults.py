"""Ship and station faults, injected so that an audit can be scored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.simulate.traffic import MINUTES_PER_DAY, STATUS, TrafficDay
from seaken.simulate.voyages import Activity

SWITCH_OFFS_PER_DAY, WRONG_STATUSES_PER_DAY, DAYS_PER_OUTAGE = 5, 2, 7
MIN_COVERED_PROBABILITY = 0.5
"""The minimum per-report reception probability at which a ship is inside coverage."""
MIN_COVERED_MINUTES = 30


class Fault(NamedTuple):
    """An injected fault. `kind` is the kind of the audit finding that should detect it."""

    kind: str
    mmsi: int | None
    start_s: float
    end_s: float
    lat: float
    lon: float
    coverage: float | None = None
    range_km: float | None = None
    true_range_km: float | None = None
    ducting: bool | None = None


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def plan_outages(days: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return whether the station is up, by (day, minute). An outage lasts 40 minutes to 5 hours."""
    up = np.ones((days, MINUTES_PER_DAY), bool)
    for day in rng.choice(days, max(1, days // DAYS_PER_OUTAGE), replace=False):
        minutes = int(sample_log_uniform(rng, 40, 300))
        start = rng.integers(60, MINUTES_PER_DAY - minutes - 60)
        up[day, start : start + minutes] = False
    return up


def inject_ship_faults(
    day: TrafficDay, mmsi: NDArray[np.int64], covered: NDArray[np.bool_], rng: np.random.Generator
) -> list[Fault]:
    """Inject transponder switch-offs and wrong statuses, modifying `day` in place.

    Each fault starts on a ship `covered` for `MIN_COVERED_MINUTES`. A ship gets at most one.
    """
    faults = []
    cumulative = covered.cumsum(axis=1, dtype=np.int16)
    eligible = cumulative - np.roll(cumulative, MIN_COVERED_MINUTES, axis=1) == MIN_COVERED_MINUTES
    eligible[(day.activity == Activity.DRIFTING).any(axis=1)] = False
    for kind in ["silence"] * SWITCH_OFFS_PER_DAY + ["wrong_status"] * WRONG_STATUSES_PER_DAY:
        minutes = int(
            sample_log_uniform(rng, 30, 360)
            if kind == "silence"
            else sample_log_uniform(rng, 120, 480)
        )
        valid_starts = eligible[:, :-minutes]
        if kind == "wrong_status":
            changes = (day.activity != np.roll(day.activity, 1, axis=1)).cumsum(
                axis=1, dtype=np.int16
            )
            valid_starts = valid_starts & (changes[:, minutes:] == changes[:, :-minutes])
        if not (candidates := np.flatnonzero(valid_starts)).size:
            continue
        ship, start = divmod(rng.choice(candidates), valid_starts.shape[1])
        span = ship, slice(start, start + minutes)
        if kind == "silence":
            day.switched_on[span] = False
        elif day.activity[ship, start] == Activity.UNDERWAY:
            day.status[span] = STATUS[rng.choice([Activity.ANCHORED, Activity.MOORED])]
        else:
            day.status[span] = STATUS[Activity.UNDERWAY]
        eligible[ship] = False
        start_s, end_s = day.time_s[ship, [start, start + minutes]]
        position = day.lat[ship, start], day.lon[ship, start]
        faults.append(Fault(kind, mmsi[ship], start_s, end_s, *position, covered[span].mean()))
    return faults
