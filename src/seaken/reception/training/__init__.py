"""Datasets, training and evaluation of reception models."""
