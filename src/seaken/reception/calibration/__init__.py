"""Calibration of a station from its own log: link margin, fading and propagation."""
