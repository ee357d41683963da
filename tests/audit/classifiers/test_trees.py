from itertools import product

from seaken.audit.checks.out_of_range import RANGE_CLASSIFIER
from seaken.audit.classifiers.switch_off import build_gap_classifier
from seaken.audit.classifiers.trees import GAP_TREES_PATH, RANGE_TREES_PATH
from seaken.learning.model_file import read_model_file


def test_feature_names_and_order_match_the_shipped_trees():
    variants = product((False, True), repeat=2)
    classifiers = [RANGE_CLASSIFIER, *(build_gap_classifier(*variant) for variant in variants)]
    expected = {classifier.name: classifier.feature_names for classifier in classifiers}
    gap_file, range_file = (read_model_file(p, "audit") for p in (GAP_TREES_PATH, RANGE_TREES_PATH))
    assert gap_file.settings | range_file.settings == expected
