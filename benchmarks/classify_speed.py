"""`seaken behavior classify`, file to file, against MovingPandas' stop detection.

    python -m benchmarks.classify_speed [day] [one-ship] [many-ships] [fifty-million]

MovingPandas is timed on an in-memory sample of complete tracks from the same day. A command can
inherit this process's peak memory, so to measure that, rerun a single case once its input exists.
"""

import argparse
import warnings
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import DATA, WORK_DIRECTORY, measure_call, measure_command
from seaken.pipelines.io.ais_reader import read_ais
from seaken.tabular.write import write_table

DAY = DATA / "tracks" / "us-east-and-gulf-2020-01-01.csv.zst"
OUTPUT = WORK_DIRECTORY / "classified.parquet"
BASELINE_VESSELS = 40
REPLICAS = 11


def read_day_reports() -> pl.DataFrame:
    return read_ais(DAY).reports


def measure_movingpandas_rate() -> float:
    """Return reports per second, for stops of 30 minutes within 500 m."""
    with warnings.catch_warnings(action="ignore"):
        import movingpandas

    reports = read_day_reports()
    vessels = reports["mmsi"].unique().sort().sample(BASELINE_VESSELS, seed=0)
    sample = reports.filter(pl.col("mmsi").is_in(vessels.implode()))
    frame = sample.select(
        "mmsi", "lat", "lon", pl.col("time").dt.replace_time_zone(None)
    ).to_pandas()

    def find_stops() -> None:
        tracks = movingpandas.TrajectoryCollection(frame.copy(), "mmsi", t="time", x="lon", y="lat")
        movingpandas.TrajectoryStopDetector(tracks).get_stop_time_ranges(500, timedelta(minutes=30))

    cost = measure_call(find_stops, repeats=2)
    print(f"MovingPandas, {len(frame):,} reports: {cost}; {len(frame) / cost.wall_s:,.0f} a second")
    return len(frame) / cost.wall_s


def measure_classify_rate(title: str, source: Path, repeats: int = 1) -> float:
    """Return reports written per second."""
    costs = [measure_command("behavior", "classify", source, "-o", OUTPUT) for _ in range(repeats)]
    rows = pl.scan_parquet(OUTPUT).select(pl.len()).collect().item()
    cost = min(costs)
    print(f"{title}, {rows:,} reports kept: {cost}; {rows / cost.wall_s:,.0f} a second")
    return rows / cost.wall_s


def write_cached_input(name: str, frames: Iterator[pl.DataFrame]) -> Path:
    path = WORK_DIRECTORY / f"classify-{name}.parquet"
    if not path.exists():
        write_table(frames, path)
    return path


def benchmark_day() -> None:
    rate = measure_classify_rate("the US day", DAY, repeats=3)
    print(f"ratio: {rate / measure_movingpandas_rate():.0f}")


def benchmark_one_ship() -> None:
    """Classify a ferry that reports every 30 s for almost five years."""

    def generate_frames() -> Iterator[pl.DataFrame]:
        step = np.arange(5_000_000)
        offset_deg = np.clip(1.5 * np.sin(step / 100), -1, 1) * 0.05
        noise = np.random.default_rng(0).normal(0, 1e-5, (2, len(step)))
        yield pl.DataFrame({"lat": 55 + offset_deg + noise[0], "lon": 11 + noise[1]}).with_columns(
            time=pl.from_epoch(pl.Series(1_600_000_000 + 30 * step)),
            mmsi=219_000_001,
            sog=np.abs(np.gradient(offset_deg) * 60 * 120).round(1),
        )

    measure_classify_rate("one ship", write_cached_input("one-ship", generate_frames()))


def benchmark_many_ships() -> None:
    """Classify the day's tracks, split into 200,000 vessels of five reports."""

    def generate_frames() -> Iterator[pl.DataFrame]:
        reports = read_day_reports().sort("mmsi", "time").head(1_000_000)
        yield reports.with_columns(mmsi=200_000_000 + pl.int_range(pl.len()) // 5)

    measure_classify_rate("200,000 ships", write_cached_input("many-ships", generate_frames()))


def benchmark_fifty_million() -> None:
    """Classify replicas of the day under other MMSIs; all must get the same predictions."""
    vessel_index = pl.col("mmsi").rank("dense").cast(pl.Int64)

    def generate_frames() -> Iterator[pl.DataFrame]:
        reports = read_day_reports()
        for replica in range(REPLICAS):
            yield from reports.with_columns(
                mmsi=200_000_000 + vessel_index * REPLICAS + replica
            ).iter_slices(500_000)

    measure_classify_rate(
        f"{REPLICAS} replicas of the day", write_cached_input("fifty-million", generate_frames())
    )
    replica = (pl.col("mmsi") - 200_000_000) % REPLICAS
    expected = (
        pl.scan_parquet(OUTPUT).filter(replica == 0).select("behavior", "confidence").collect()
    )
    equal_count = sum(
        pl.scan_parquet(OUTPUT)
        .filter(replica == n)
        .select(expected.columns)
        .collect()
        .equals(expected)
        for n in range(REPLICAS)
    )
    print(
        f"{equal_count} of {REPLICAS} replicas have exactly the first's predictions and confidences"
    )


def main() -> None:
    runs = {
        run.__name__.removeprefix("benchmark_").replace("_", "-"): run
        for run in (
            benchmark_day,
            benchmark_one_ship,
            benchmark_many_ships,
            benchmark_fifty_million,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", default=list(runs)[:3], help=", ".join(runs))
    for name in parser.parse_args().runs:
        runs[name]()


if __name__ == "__main__":
    main()
