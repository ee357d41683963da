"""The boosted-tree classifiers that score audit candidates."""
