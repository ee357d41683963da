"""GRIB fields, assembled from single messages so that analyses and forecast steps can be mixed."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from seaken.environment.variables import Floats, Values
from seaken.environment.weather.field import Field
from seaken.environment.weather.grib_messages import Message, Series, decode_message


def build_grib_fields(messages: Sequence[Message]) -> Iterator[Field]:
    """Group messages into fields across files, since a forecast has one file per step."""
    grouped: dict[Series, dict[datetime, Message]] = defaultdict(dict)
    for message in messages:
        grouped[message.series][message.valid_time] = message
    for series, by_time in grouped.items():
        steps = [by_time[valid_time] for valid_time in sorted(by_time)]
        rows, columns, lat0, lat1, lon0, lon1 = series.grid
        yield Field(
            name=series.name,
            units=series.units,
            source=steps[0].source,
            times=np.array([step.valid_time for step in steps], "datetime64[m]"),
            levels=np.array([series.level]),
            lat=np.linspace(lat0, lat1, rows),
            lon=np.linspace(lon0, lon1 if lon1 >= lon0 else lon1 + 360, columns),
            read=functools.partial(_read_block, steps),
            issued=float(np.datetime64(series.run, "m").astype(int)) if series.run else math.inf,
        )


def _read_block(
    steps: list[Message], times: slice, _: slice, rows: slice, columns: slice
) -> Values:
    grids = (_decode_hourly_values(steps, i) for i in range(len(steps))[times])
    return np.array([grid[rows, columns].astype(np.float32) for grid in grids])[:, None]


def _decode_hourly_values(steps: list[Message], index: int) -> Floats:
    """Decode a step. Accumulated forecast precipitation becomes hourly, as in ERA5."""
    step, previous = steps[index], steps[max(index - 1, 0)]
    values, hours = decode_message(step), step.accumulation_hours
    elapsed_hours = (step.valid_time - previous.valid_time).total_seconds() / 3600
    previous_hours = previous.accumulation_hours
    if elapsed_hours and previous_hours and hours - previous_hours == elapsed_hours:
        values, hours = np.maximum(values - decode_message(previous), 0), elapsed_hours
    return values / hours if hours > 1 else values
