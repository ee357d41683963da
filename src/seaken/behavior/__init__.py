"""Vessel behavior classification: features, networks and baselines."""
