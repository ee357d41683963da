import numpy as np
import polars as pl

from seaken.audit.classifiers.trees import GAP_TREES_PATH, RANGE_TREES_PATH
from seaken.learning.model_file import read_model_file
from seaken.pipelines.audit import AuditSetup, run_audit
from seaken.pipelines.io.ais_reader import read_ais
from seaken.pipelines.recipes import audit_range_trees, audit_trees
from seaken.pipelines.recipes.audit_planting import plant_spoofers
from seaken.pipelines.recipes.audit_seas import Sea
from seaken.pipelines.recipes.audit_worlds import mark_required
from tests.audit.scenes import STATION, make_traffic


def test_range_recipe_produces_the_features_of_the_shipped_file(monkeypatch):
    monkeypatch.setattr(audit_range_trees, "ROUNDS", 2)
    reports = read_ais(make_traffic(ships=4)).reports
    planted, faults = plant_spoofers(reports, STATION, 2, np.random.default_rng(0))
    ranges = audit_range_trees.estimate_ranges(pl.concat([reports, planted]), STATION)
    log = audit_range_trees.RangeLog(ranges, mark_required(faults), 1.0)
    examples = audit_range_trees.build_examples(log)
    assert examples.filter("label")["mmsi"].n_unique() == 2
    trained = audit_range_trees.train_range_trees([examples])
    assert trained.settings == read_model_file(RANGE_TREES_PATH, "audit").settings


def test_gap_recipe_produces_the_features_and_arrays_of_the_shipped_file(monkeypatch):
    monkeypatch.setattr(audit_trees, "ROUNDS", 2)
    sea = Sea(1)
    reports, faults = sea.simulate_log()
    result = run_audit(reports, AuditSetup.open(sea.station))
    trained = audit_trees.train_trees([audit_trees.AuditedLog(result, mark_required(faults), 30)])
    shipped = read_model_file(GAP_TREES_PATH, "audit")
    assert trained.settings == shipped.settings
    assert trained.arrays.keys() == shipped.arrays.keys()
