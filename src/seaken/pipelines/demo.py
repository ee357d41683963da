"""The demo: every pipeline on a small simulated scene, summarized in one page."""

import logging
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from seaken.errors import SeakenError
from seaken.files import PathLike
from seaken.geo.station import load_station
from seaken.learning.dependencies import has_train_extra
from seaken.learning.run import FitOptions
from seaken.pipelines.audit.batch import AuditSetup, run_audit
from seaken.pipelines.behavior.classification import behavior_episodes, classify_behavior
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.reception.maps import open_maps, write_maps
from seaken.pipelines.reception.training import train_reception
from seaken.pipelines.simulate import WorldFiles, simulate_world
from seaken.pipelines.store.ingest import ingest
from seaken.report.behavior import behavior_sections
from seaken.report.page import write_page
from seaken.report.reception import reception_sections
from seaken.report.sections import text
from seaken.tabular.write import write_table

log = logging.getLogger(__name__)

SCENE = "4.5,40.5,10.5,44.5"
SHOWN_DAYS = 2
"""The final days, which the page shows and training excludes."""
PAGE = "index.html"


def run_demo(out: PathLike = "demo", days: int = 10, steps: int = 200) -> Path:
    """Simulate, ingest, classify, label, train, map and audit.

    Args:
        out: Output directory. An earlier demo there is replaced; other files are never overwritten.
        days: Simulated days.
        steps: Optimizer steps of `march`. Without the `train` extra, boosted trees are fitted.

    Returns:
        The path of the page.
    """
    directory = Path(out)
    directory.mkdir(parents=True, exist_ok=True)
    is_demo = WorldFiles.from_directory(directory / "world").settings.exists()
    if not is_demo and any(not path.name.startswith(".") for path in directory.iterdir()):
        raise SeakenError(f"{directory} holds other files. Give --out a new or empty directory")
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory) as partial:
        _run_steps(Path(partial), days, steps)
        for output in Path(partial).iterdir():
            if (old := directory / output.name).is_dir():
                shutil.rmtree(old)
            output.replace(old)
    return directory / PAGE


def _run_steps(directory: Path, days: int, steps: int) -> None:
    log.info(f"\n1/6 Simulating {days} days of ships and weather off the Riviera")
    world = simulate_world(directory / "world", days, bbox=SCENE)
    station, store = load_station(world.station), directory / "store"

    log.info("\n2/6 Ingesting the station's log and the reference feed")
    ingest(world.log, store, station.id)
    ingest(world.reference, store, "reference")

    log.info("\n3/6 Labelling the cells that the station received and missed")
    labels = label_reception(store, station)
    write_table(labels, directory / "labels.parquet")
    last_hour: datetime = labels["hour"].sort()[-1].astimezone(UTC)
    shown_from = last_hour + timedelta(days=-SHOWN_DAYS, hours=1)
    is_shown = pl.col("hour") >= shown_from

    log.info(
        f"\n4/6 Training a reception model on all but the last {SHOWN_DAYS} days, and mapping those"
    )
    model = train_reception(
        labels.filter(~is_shown),
        station,
        "march" if has_train_extra() else "xgboost-informed",
        output=directory / "reception.model",
        weather=world.weather,
        settings={"recent": False},
        fit=FitOptions(steps=steps, progress=True),
    )
    maps = open_maps(station, model, world.weather, start=shown_from)
    write_maps(maps, directory / "maps.nc")

    log.info("\n5/6 Classifying each ship's behavior")
    classified = classify_behavior(world.log, start=shown_from)
    episodes = behavior_episodes(classified)
    write_table(episodes, directory / "episodes.csv")

    log.info("\n6/6 Auditing the station's log")
    audit = run_audit(world.log, AuditSetup.open(station, model, world.weather), start=shown_from)
    write_table(audit.findings, directory / "findings.csv")

    introduction = (
        f"A simulated station recorded for {days} days. Some ships report a false position or "
        "status, switch off, or drift. The reception model learned from the first "
        f"{days - SHOWN_DAYS} days; this page shows the last {SHOWN_DAYS}: the findings, what each "
        "ship did, and the station's coverage. The planted faults are listed in "
        "world/truth/faults.csv."
    )
    sections = [
        text("The scene", introduction),
        *audit.sections(),
        *behavior_sections(classified, episodes),
        *reception_sections(maps.to_array(), station, labels.filter(is_shown)),
    ]
    write_page(directory / PAGE, "A simulated sea, audited", sections, simulated=True)
