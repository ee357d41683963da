"""What both learning tasks share: fitting, splits, metrics, tuning and model files."""
