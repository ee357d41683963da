"""An area bounded by two meridians and two parallels."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from seaken.errors import SeakenError


class Box(NamedTuple):
    """Inclusive bounds in degrees. A box with `west` > `east` crosses the antimeridian."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def from_edges(cls, edges: str | Sequence[float]) -> Self:
        """Parse and validate `WEST,SOUTH,EAST,NORTH` or a sequence of four numbers."""
        try:
            west, south, east, north = map(
                float, edges.split(",") if isinstance(edges, str) else edges
            )
        except ValueError:
            raise SeakenError(f"{edges}: a box is four numbers, WEST,SOUTH,EAST,NORTH") from None
        if not (-90 <= south <= north <= 90 and abs(west) <= 360 and abs(east) <= 360):
            raise SeakenError(
                f"{edges}: a box is WEST,SOUTH,EAST,NORTH in degrees, with south below north"
            )
        return cls(west, south, east, north)

    @classmethod
    def from_radius(cls, lat: float, lon: float, radius_km: float) -> Self:
        """Return the bounding box of the circle of `radius_km` around a position."""
        from seaken.geo.geodesy import KM_PER_DEGREE, wrap_degrees  # defers importing NumPy

        radius_deg = radius_km / KM_PER_DEGREE
        south, north = max(lat - radius_deg, -90.0), min(lat + radius_deg, 90.0)
        if abs(lat) + radius_deg >= 90:
            return cls(-180.0, south, 180.0, north)
        half_width = math.degrees(
            math.asin(math.sin(math.radians(radius_deg)) / math.cos(math.radians(lat)))
        )
        return cls(wrap_degrees(lon - half_width), south, wrap_degrees(lon + half_width), north)

    @property
    def width_deg(self) -> float:
        """Degrees from the west edge eastward to the east edge."""
        span = self.east - self.west
        return min(span, 360.0) if span >= 0 else span % 360

    def contains(self, lat: Any, lon: Any) -> Any:
        """Return whether points are inside. Accepts scalars, arrays or Polars expressions."""
        return (
            (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= self.width_deg)
        )
