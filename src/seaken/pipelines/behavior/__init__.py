"""Behavior classification, labeling and training pipelines."""
