"""Baseline models for comparison with the networks."""
