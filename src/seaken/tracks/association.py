"""Track association within one MMSI.

Reports are assigned in time order to kinematically feasible chains. The longest chain is the
primary track. Any other confirmed chain is a second vessel on the same MMSI, and the remaining
reports are position jumps.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.ais.compilation import jit_helper, jit_kernel
from seaken.geo.geodesy import KM_PER_NAUTICAL_MILE, compute_distance_km

JUMP = -1
MAX_SPEED_KN = 60.0
"""The feasibility limit, unless the vessel reports a higher speed."""
CLOCK_ERROR_S = 15.0
POSITION_ERROR_KM = 0.2
MIN_CONSISTENT_STEPS = 4
"""Number of steps consistent with the reported speed that confirm a chain."""
TENTATIVE_TIMEOUT_S = 1800.0
"""A tentative (unconfirmed) chain is dropped after this time without a report."""
MAX_CHAINS = 16
_RANK_PENALTY_KM = 1e5

CHAIN = np.dtype([(name, "i8") for name in ("last", "before_last", "reports", "consistent_steps")])
type Chain = Any
type Rows = NDArray[np.int64]

_compute_distance_km = jit_helper(compute_distance_km)


class Fixes(NamedTuple):
    seconds: NDArray[np.float64]
    lat: NDArray[np.float64]
    lon: NDArray[np.float64]
    sog: NDArray[np.float64]
    """NaN where it is not available."""


@jit_helper
def _evaluate_step(fixes: Fixes, start: int, end: int) -> tuple[float, bool, bool]:
    """Return a step's km, its feasibility, and whether it is consistent with the reported speed."""
    lat, lon = fixes.lat, fixes.lon
    km: float = _compute_distance_km(lat[start], lon[start], lat[end], lon[end])
    hours = (fixes.seconds[end] - fixes.seconds[start] + CLOCK_ERROR_S) / 3600
    required_kn = (km - POSITION_ERROR_KM) / KM_PER_NAUTICAL_MILE / hours
    reported_kn = np.fmax(fixes.sog[start], fixes.sog[end])
    limit_kn = MAX_SPEED_KN / 2 if np.isnan(reported_kn) else 1.5 * reported_kn + 2
    consistent = required_kn <= limit_kn
    return km, consistent or required_kn <= MAX_SPEED_KN, consistent


@jit_helper
def _find_best_chain(
    fixes: Fixes, chains: NDArray[np.void], active: Rows, row: int
) -> tuple[int, bool]:
    """Return the nearest chain with a feasible step to `row` (or -1), and that step's consistency.

    Confirmed chains with a recent, consistent step rank first, then chains with either property.
    """
    best, min_cost, best_consistent = -1, np.inf, False
    for index in active:
        chain: Chain = chains[index]
        km, feasible, consistent = _evaluate_step(fixes, chain.last, row)
        confirmed = chain.consistent_steps >= MIN_CONSISTENT_STEPS
        idle_s = fixes.seconds[row] - fixes.seconds[chain.last]
        continues = consistent and idle_s <= TENTATIVE_TIMEOUT_S
        if not (confirmed and continues):
            km += _RANK_PENALTY_KM * (1 if confirmed or continues else 2 + 1 / chain.reports)
        if feasible and km < min_cost:
            best, min_cost, best_consistent = index, km, consistent
    return best, best_consistent


@jit_helper
def _find_misassociated(fixes: Fixes, chains: NDArray[np.void], active: Rows, row: int) -> int:
    """Return a chain whose last report was feasible after a gap but conflicts with `row`, or -1."""
    for index in active:
        chain: Chain = chains[index]
        if chain.before_last >= 0:
            km, feasible, _ = _evaluate_step(fixes, chain.before_last, row)
            if feasible and km < _evaluate_step(fixes, chain.before_last, chain.last)[0]:
                return index
    return -1


@jit_helper
def _drop_stale_chains(fixes: Fixes, chains: NDArray[np.void], active: Rows, row: int) -> int:
    """Compact `active` without stale chains, leaving one free slot, and return its new length."""
    any_confirmed = False
    for index in active:
        any_confirmed |= chains[index]["consistent_steps"] >= MIN_CONSISTENT_STEPS
    kept, evict_slot, evict_score = 0, 0, -np.inf
    for index in active:
        chain: Chain = chains[index]
        idle_s = fixes.seconds[row] - fixes.seconds[chain.last]
        tentative = chain.consistent_steps < MIN_CONSISTENT_STEPS
        if not (any_confirmed and tentative and idle_s > TENTATIVE_TIMEOUT_S):
            if idle_s + tentative * 1e9 > evict_score:
                evict_slot, evict_score = kept, idle_s + tentative * 1e9
            active[kept] = index
            kept += 1
    if kept == MAX_CHAINS:
        kept -= 1
        active[evict_slot] = active[kept]
    return kept


@jit_helper
def _build_chains(
    fixes: Fixes, rows: Rows, chains: NDArray[np.void], active: Rows, chain_index: Rows
) -> int:
    """Write each row's chain index to `chain_index`, and return the chain count."""
    chain_count = active_count = 0
    for row in rows:
        if active_count > 1:
            active_count = _drop_stale_chains(fixes, chains, active[:active_count], row)
        index, consistent = _find_best_chain(fixes, chains, active[:active_count], row)
        if index < 0:
            index, seed_row = _find_misassociated(fixes, chains, active[:active_count], row), row
            if index >= 0:
                revised: Chain = chains[index]
                seed_row, revised.last = revised.last, revised.before_last
                revised.reports -= 1
            new: Chain = chains[chain_count]
            new.last, new.before_last, new.reports, new.consistent_steps = seed_row, -1, 1, 0
            chain_index[seed_row] = active[active_count] = chain_count
            chain_count, active_count = chain_count + 1, active_count + 1
        if index >= 0:
            chain: Chain = chains[index]
            chain.before_last, chain.last = chain.last, row
            chain.reports += 1
            chain.consistent_steps += consistent
            chain_index[row] = index
    return chain_count


def associate_reports(fixes: Fixes, mmsi: Rows, rows: Rows) -> Rows:
    """Return each report's associated track: 0 (primary), 1 and up (other vessels), or JUMP.

    `rows` lists the reports to associate, sorted by MMSI and time. All others get JUMP.
    """
    association = np.full(len(fixes.seconds), JUMP)
    chains, active = np.empty(len(rows), CHAIN), np.empty(MAX_CHAINS, np.int64)
    _fill_associations(
        fixes, mmsi, rows, chains, active, np.empty(len(rows), np.int64), association
    )
    return association


@jit_kernel
def _fill_associations(
    fixes: Fixes,
    mmsi: Rows,
    rows: Rows,
    chains: NDArray[np.void],
    active: Rows,
    chain_association: Rows,
    association: Rows,
) -> None:
    end = 0
    while end < len(rows):
        start = end
        while end < len(rows) and mmsi[rows[end]] == mmsi[rows[start]]:
            end += 1
        mmsi_rows = rows[start:end]
        chain_count = _build_chains(fixes, mmsi_rows, chains, active, association)
        longest = secondary_count = 0
        for index in range(chain_count):
            if chains[index]["reports"] > chains[longest]["reports"]:
                longest = index
        for index in range(chain_count):
            step_count = chains[index]["consistent_steps"]
            confirmed = index != longest and step_count >= MIN_CONSISTENT_STEPS
            secondary_count += confirmed
            chain_association[index] = secondary_count if confirmed else JUMP
        chain_association[longest] = 0
        for row in mmsi_rows:
            association[row] = chain_association[association[row]]
