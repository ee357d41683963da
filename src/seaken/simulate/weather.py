"""Weather that evolves over a real coast, and a reanalysis of it with errors."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, sobel
from scipy.special import expit

from seaken.environment.refractivity import compute_saturation_pressure_hpa
from seaken.geo.station import Station
from seaken.simulate.atmosphere import Atmosphere, Layer
from seaken.simulate.climates import DuctClimate
from seaken.simulate.fields import Field, RandomField, project_cells_km

SCALES = {  # km, hours
    "pressure": (600, 96),
    "sea": (400, 400),
    "temperature": (400, 48),
    "humidity": (250, 24),
    "mixing": (400, 36),
    "rain": (100, 6),
    "marine strength": (220, 30),
    "marine base": (200, 24),
    "marine thickness": (250, 30),
    "subsidence strength": (350, 48),
    "subsidence base": (300, 40),
    "subsidence thickness": (250, 30),
}
ERROR_SCALE = (120, 12)
LAYER_ERROR = 0.15
"""The reanalysis's relative error in each layer's base, thickness and strength."""


class Weather:
    """The atmosphere over every cell of a station's grid. Hours count from a midnight UTC."""

    def __init__(
        self,
        station: Station,
        land: NDArray[np.float32],
        climate: DuctClimate,
        rng: np.random.Generator,
    ) -> None:
        """`land` is each cell's land fraction."""
        cells_km = project_cells_km(station)
        self._climate, self._land = climate, land
        self._fields = {name: RandomField(rng, cells_km, *scale) for name, scale in SCALES.items()}
        self._errors = [RandomField(rng, cells_km, *ERROR_SCALE) for _ in range(11)]
        self._solar_h = (station.grid.get_centres()[1] / 15).astype(np.float32)
        self._hemisphere = 1 if station.lat >= 0 else -1
        self._station_cell = np.hypot(*cells_km).argmin()

        nearby_land = gaussian_filter(land.reshape(station.grid.shape), 3, mode="nearest")
        self._nearby_land = nearby_land.ravel()
        self._offshore = [-sobel(nearby_land, axis).ravel() for axis in (1, 0)]

    def compute_atmosphere(self, hours: NDArray[np.integer]) -> Atmosphere:
        """Return the true state at `hours`."""
        field = {name: source.compute_values(hours) for name, source in self._fields.items()}
        anomaly, land = field["pressure"], self._land
        east, north = self._compute_wind(hours)
        solar_h = (hours[:, None] % 24).astype(np.float32) + self._solar_h
        afternoon = np.cos((solar_h - 15) * np.float32(np.pi / 12))
        sea_k = self._climate.sea_k + field["sea"]
        temperature = sea_k + 1.2 * field["temperature"] + (0.4 + 4 * land) * afternoon
        humidity = self._climate.humidity + 0.07 * field["humidity"] - 0.03 * anomaly
        humidity = np.clip(humidity - land * (0.12 + 0.14 * afternoon), 0.2, 0.98)
        rain = np.maximum(0.6 * field["rain"] - 0.8 * anomaly - 1.4, 0)

        # Low wind and high pressure strengthen both layers; offshore wind, the marine layer.
        turbulence = 0.15 * (np.hypot(east, north) - 5) + 3 * rain
        offshore_wind = 0.15 * (east * self._offshore[0] + north * self._offshore[1])
        coastal = offshore_wind + self._nearby_land * afternoon * (1 - 2 * land)
        marine = self._compute_marine_layer(field, 0.5 * anomaly - turbulence + coastal)
        subsidence = self._compute_subsidence_layer(field, 0.8 * anomaly - 0.3 * turbulence)
        return Atmosphere(
            pressure_hpa=1015 + 6 * anomaly,
            temperature_k=temperature,
            vapor_hpa=humidity * compute_saturation_pressure_hpa(temperature),
            vapor_scale_m=5000 * np.exp(0.35 * field["mixing"]),
            layers=(marine, subsidence),
            wind_east=east,
            wind_north=north,
            sea_k=sea_k,
            rain_m=(0.003 * rain).astype(np.float32),
        )

    def simulate_reanalysis(self, atmosphere: Atmosphere, hours: NDArray[np.integer]) -> Atmosphere:
        """Add smooth errors to `atmosphere`, and bias its layers weaker and thicker."""
        errors = (error.compute_values(hours) for error in self._errors)

        def sample_factor() -> Field:
            return np.exp(LAYER_ERROR * next(errors))

        layers = tuple(
            Layer(
                base * sample_factor(),
                np.hypot(thickness * sample_factor(), 25),
                0.9 * strength * sample_factor(),
            )
            for base, thickness, strength in atmosphere.layers
        )
        return replace(
            atmosphere,
            layers=layers,
            pressure_hpa=atmosphere.pressure_hpa + 0.4 * next(errors),
            temperature_k=atmosphere.temperature_k + 0.5 * next(errors),
            vapor_hpa=atmosphere.vapor_hpa * (1 + 0.04 * next(errors)),
            wind_east=atmosphere.wind_east + next(errors),
            wind_north=atmosphere.wind_north + next(errors),
        )

    def compute_downwind_deg(self, hours: NDArray[np.integer]) -> NDArray[np.float64]:
        """Return the unwrapped direction toward which the wind blows at the station."""
        days = np.array_split(hours, len(hours) // 24 + 1)
        toward = [np.arctan2(*self._compute_wind(day))[:, self._station_cell] for day in days]
        return np.degrees(np.unwrap(np.concatenate(toward, dtype=np.float64)))

    def _compute_wind(self, hours: NDArray[np.integer]) -> tuple[Field, Field]:
        """Return the east and north components in m/s: along the isobars, and slower over land."""
        pressure, scale = self._fields["pressure"], self._hemisphere * (4.5 - 2 * self._land)
        return -scale * pressure.compute_gradient(hours, 1), scale * pressure.compute_gradient(
            hours, 0
        )

    def _compute_marine_layer(self, field: dict[str, Field], forcing: Field) -> Layer:
        medians = self._climate.marine
        base = medians.base_m + 100 * field["marine base"] + 80 * (0.4 - self._nearby_land)
        strength = expit(medians.bias + 1.2 * field["marine strength"] + forcing)
        thickness = medians.thickness_m * np.exp(0.6 * field["marine thickness"])
        return Layer(np.maximum(base, 0), thickness, strength * (1 - 0.75 * self._land))

    def _compute_subsidence_layer(self, field: dict[str, Field], forcing: Field) -> Layer:
        medians = self._climate.subsidence
        lift = 0.42 * field["subsidence base"] - 0.15 * field["pressure"] + 0.4 * self._nearby_land
        strength = expit(medians.bias + field["subsidence strength"] + forcing)
        thickness = medians.thickness_m * np.exp(0.5 * field["subsidence thickness"])
        return Layer(medians.base_m * np.exp(lift), thickness, strength * (1 - 0.4 * self._land))
