"""Data directories and time and memory measurement for the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

DATA = Path(__file__).parents[2] / "shared" / "data"
WORK_DIRECTORY = Path(
    os.environ.get("SEAKEN_BENCH_DIR", Path(tempfile.gettempdir()) / "seaken-bench")
)
"""Caches large generated inputs between runs."""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None

    def __str__(self) -> str:
        memory = "" if self.peak_mb is None else f", {self.peak_mb:,.0f} MB"
        return f"{self.wall_s:.3f} s wall, {self.cpu_s:.3f} s CPU{memory}"


def measure_call(function: Callable[[], object], repeats: int = 3) -> Cost:
    """Return the cost of the repeat with the least CPU time, summed over all threads."""
    costs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.cpu_s)


def measure_command(*arguments: object, stdin: IO[bytes] | None = None) -> Cost:
    """Run a `seaken` command in a new process and return its cost, with peak resident memory."""
    command = [sys.executable, "-m", "seaken", *map(str, arguments)]
    with tempfile.TemporaryFile() as errors:
        wall = time.perf_counter()
        process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - wall
        if status:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed:\n{errors.read().decode()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
