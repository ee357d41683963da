"""Detection and ranking of anomalous AIS reports."""
