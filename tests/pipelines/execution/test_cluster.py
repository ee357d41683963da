import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from operator import attrgetter

import pytest
from polars.testing import assert_frame_equal

from seaken.errors import SeakenError
from seaken.geo.station import Station
from seaken.pipelines.behavior.classification import classify_behavior
from seaken.pipelines.execution import cluster as cluster_module
from seaken.pipelines.execution import mmsi_partitioning, shuffle
from seaken.pipelines.execution.cluster import map_tasks
from seaken.pipelines.execution.track_mapping import open_track_mapper
from seaken.pipelines.io.ais_reader import AisReader
from seaken.pipelines.reception.labels import label_reception
from seaken.pipelines.store import ingest as ingest_module
from seaken.pipelines.store.gold import refresh_gold
from seaken.pipelines.store.ingest import ingest
from seaken.pipelines.store.maintenance import rebuild_store
from seaken.pipelines.store.verification import verify_store
from tests.store.samples import START, make_log, make_traffic, read_silver, write_file

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def s3():
    """A bucket on loopback. The dummy keys stop clients from searching for real credentials."""
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "http://{}:{}".format(*server.get_host_and_port())
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        patch.setenv("AWS_ENDPOINT_URL", endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        pytest.importorskip("boto3").client("s3").create_bucket(Bucket="ais")
        yield "s3://ais"
    server.stop()


@pytest.fixture(scope="module")
def cluster(s3):
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Overlapping logs, each of which becomes a separate task."""
    monkeypatch.setattr(ingest_module, "CLUSTER_TASK_BYTES", 1)
    monkeypatch.setenv("HOME", str(tmp_path))
    for number in range(3):
        reports = make_traffic(start=START + timedelta(minutes=40 * number))
        write_file(tmp_path / "logs" / f"{number}.log", make_log(reports))
    ingest(tmp_path / "logs", tmp_path / "single_process")
    return tmp_path / "logs"


def test_workers_ingest_into_s3(tmp_path, logs, cluster, s3):
    store, address = f"{s3}/store", cluster.scheduler_address
    ingest(logs, store, scheduler=address)
    assert ingest(logs, store).read == 0
    assert read_silver(store) == read_silver(tmp_path / "single_process")
    assert "gold/episodes/2024-06" in refresh_gold(store, scheduler=address)


def test_cluster_classification_and_labels_equal_single_process(tmp_path, logs, cluster):
    station = Station(id="north", lat=55, lon=11, antenna_height_m=50)
    store, address = tmp_path / "single_process", cluster.scheduler_address
    assert_frame_equal(classify_behavior(store, scheduler=address), classify_behavior(store))
    labels = label_reception(store, station, scheduler=address)
    assert_frame_equal(labels, label_reception(store, station))


@pytest.mark.parametrize("source", ["logs", "single_process"])
@pytest.mark.parametrize("options", [{}, {"start": "2024-06-01", "bbox": (10, 55.1, 12, 56)}])
def test_workers_read_the_same_partitions(tmp_path, logs, cluster, monkeypatch, source, options):
    monkeypatch.setattr(mmsi_partitioning, "PARTITION_ROWS", 300)
    for limit in ("READ_BYTES", "READ_ROWS"):
        monkeypatch.setattr(shuffle, limit, 300)

    def read_all(scheduler):
        with open_track_mapper(tmp_path / source, scheduler, **options) as mapper:
            partitions = [rows.rows() for rows in mapper.map_tracks(attrgetter("reports"))]
            return partitions, mapper.vessels.rows(), mapper.reader.counts

    expected = read_all(None)
    assert len(expected[0]) > 1
    monkeypatch.setattr(AisReader, "batches", None)  # in this process only
    assert read_all(cluster.scheduler_address) == expected


def test_rebuild_and_verify_in_s3(tmp_path, logs, cluster, s3):
    store, address = f"{s3}/rebuilt", cluster.scheduler_address
    ingest(logs, store)
    rebuild_store(store, gold=False, scheduler=address)
    assert read_silver(store) == read_silver(tmp_path / "single_process")
    assert not verify_store(store, scheduler=address).problems


def test_killing_a_worker_changes_nothing(tmp_path, logs, cluster):
    store = tmp_path / "store"
    with distributed.Client(cluster) as client, ThreadPoolExecutor(1) as pool:
        worker_pid = min(client.run(os.getpid).values())
        run = pool.submit(ingest, logs, store, scheduler=cluster.scheduler_address)
        while not (run.done() or (store / "silver" / "reports").exists()):
            time.sleep(0.005)
        os.kill(worker_pid, signal.SIGKILL)
        run.result()
    assert read_silver(store) == read_silver(tmp_path / "single_process")


def test_unreachable_scheduler_raises(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SeakenError, match="cannot connect to a Dask scheduler"):
            list(map_tasks(abs, [1], f"tcp://127.0.0.1:{unused.getsockname()[1]}"))
