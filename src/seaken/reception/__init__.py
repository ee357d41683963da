"""Station coverage: reception labels, networks and baselines."""
