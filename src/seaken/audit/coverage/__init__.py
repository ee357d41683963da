"""Observed and predicted coverage of the audited station."""
