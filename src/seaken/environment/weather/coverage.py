"""The hours, levels and variables that a set of fields has in common, and the missing ones."""

import functools
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seaken.environment.variables import LEVELS_HPA, ON_LEVELS, SINGLE_LEVEL, TIME_INVARIANT, Floats
from seaken.environment.weather.field import SURFACE, Field
from seaken.errors import SeakenError

log = logging.getLogger(__name__)

type Hours = NDArray[np.datetime64]
HOUR = np.timedelta64(1, "h")

_MAX_RANGES = 4


class Coverage(NamedTuple):
    hours: Hours
    levels: Floats
    required: list[str]
    """The variables that every hour has."""
    names: list[str]
    """The required variables and the optional ones."""


def find_common_coverage(
    fields: Mapping[str, Sequence[Field]],
    start: np.datetime64 | None,
    end: np.datetime64 | None,
    source: str,
) -> Coverage:
    """Find the hours in [start, end) that have all of the paper's variables that occur at all."""
    stored = {name: _group_hours_by_level(group, start, end) for name, group in fields.items()}
    stored = {name: by_level for name, by_level in stored.items() if by_level}
    if not stored and start is None and end is None:
        raise SeakenError(f"{source}: no field on a full hour between the ground and 500 hPa")
    if not stored:
        detail = format_hours(_merge_hours(f.times for group in fields.values() for f in group))
        raise SeakenError(f"{source}: no weather in the requested period. It has {detail}")
    humidity = max(("r", "q"), key=lambda name: sum(map(len, stored.get(name, {}).values())))
    levels = _find_common_levels(stored, [n for n in ("t", humidity) if n in stored], source)
    complete = {
        name: by_level[SURFACE]
        if SURFACE in by_level
        else _intersect_hours(by_level.get(level, np.array([], "M8[m]")) for level in levels)
        for name, by_level in stored.items()
    }
    required = [
        n for n in (*SINGLE_LEVEL, "t", humidity) if n in stored and n not in TIME_INVARIANT
    ]
    candidates = _merge_hours(complete[name] for name in required or stored)
    hours = _intersect_hours([candidates, *(complete[name] for name in required)])
    if not len(hours):
        detail = _format_hours_by_variable(required, complete)
        raise SeakenError(f"{source}: no hour has all of its variables. {detail}")
    _log_missing_hours(hours, {name: stored[name] for name in required}, complete, start, end)

    incomplete = [n for n in stored if n in ON_LEVELS and not np.isin(hours, complete[n]).all()]
    if incomplete:
        log.warning("omitted %s, which some hours or levels lack", ", ".join(incomplete))
    names = [n for n in fields if n not in incomplete and (n in stored or n in TIME_INVARIANT)]
    _log_missing_variables(names, levels)
    return Coverage(hours, levels, required, names)


def format_hours(hours: Hours) -> str:
    """Format sorted hours as a list of ranges."""
    step = np.diff(hours).min() if len(hours) > 2 else HOUR
    runs = np.split(hours, np.flatnonzero(np.diff(hours) != step) + 1)
    if step != HOUR and len(runs) > len(hours) / 2:
        step, runs = HOUR, np.split(hours, len(hours))
    text = ", ".join(f"{r[0]} to {r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs[:_MAX_RANGES])
    if len(runs) > _MAX_RANGES:
        text += f" and {len(runs) - _MAX_RANGES} more ranges up to {hours[-1]}"
    return text if step == HOUR else f"{text}, every {step / HOUR:g} hours"


def _merge_hours(sets: Iterable[Hours]) -> Hours:
    return np.unique(np.concatenate([np.array([], "M8[m]"), *sets]))


def _intersect_hours(sets: Iterable[Hours]) -> Hours:
    return functools.reduce(functools.partial(np.intersect1d, assume_unique=True), sets)


def _group_hours_by_level(
    fields: Sequence[Field], start: np.datetime64 | None, end: np.datetime64 | None
) -> dict[float, Hours]:
    by_level: dict[float, list[Hours]] = {}
    for field in fields:
        selected = field.times == field.times.astype("M8[h]")
        if start is not None:
            selected &= field.times >= start
        if end is not None:
            selected &= field.times < end
        for level in field.levels.tolist() if selected.any() else ():
            if level == SURFACE or level >= min(LEVELS_HPA):
                by_level.setdefault(level, []).append(field.times[selected])
    return {level: _merge_hours(hours) for level, hours in by_level.items()}


def _find_common_levels(
    stored: Mapping[str, Mapping[float, Hours]], names: list[str], source: str
) -> Floats:
    """Return the levels that all variables in `names` have, from the ground up."""
    levels = {level for by_level in stored.values() for level in by_level} - {SURFACE}
    levels = levels.intersection(*(stored[name] for name in names))
    if names and not levels:
        raise SeakenError(f"{source}: {' and '.join(names)} have no common pressure level")
    return np.array(sorted(levels, reverse=True))


def _format_hours_by_variable(names: Iterable[str], hours: Mapping[str, Hours]) -> str:
    """Format the hours of each variable, grouping the variables that have equal hours."""
    groups: dict[str, list[str]] = {}
    for name in names:
        text = format_hours(hours[name]) if len(hours[name]) else "none"
        groups.setdefault(text, []).append(name)
    return "; ".join(f"{', '.join(group)}: {text}" for text, group in groups.items())


def _log_missing_hours(
    hours: Hours,
    stored: Mapping[str, Mapping[float, Hours]],
    complete: Mapping[str, Hours],
    start: np.datetime64 | None,
    end: np.datetime64 | None,
) -> None:
    seen = _merge_hours([hours, *(h for by_level in stored.values() for h in by_level.values())])
    missing = {name: np.setdiff1d(seen, complete[name]) for name in stored}
    if len(seen) > len(hours):
        log.warning(
            "omitted %d hour(s) that lack a variable or a level. Missing are %s",
            len(seen) - len(hours),
            _format_hours_by_variable([name for name in stored if len(missing[name])], missing),
        )
    first, stop = seen[0] if start is None else start, seen[-1] + HOUR if end is None else end
    absent = np.setdiff1d(np.arange(first, stop, HOUR).astype("M8[m]"), seen)
    if len(absent):
        is_sparse = len(absent) > len(seen)
        detail = f"it has only {format_hours(seen)}" if is_sparse else format_hours(absent)
        log.warning("no weather for %s hour(s): %s", f"{len(absent):,}", detail)


def _log_missing_variables(names: list[str], levels: Floats) -> None:
    missing = [name for name in (*SINGLE_LEVEL, "t") if name not in names]
    if not {"r", "q"} & set(names):
        missing.append("r (or q)")
    if missing:
        log.info("the weather lacks these variables: %s", ", ".join(missing))
    if len(levels) and (absent := [level for level in LEVELS_HPA if level not in levels]):
        log.info("the weather lacks these levels: %s hPa", ", ".join(map(str, absent)))
