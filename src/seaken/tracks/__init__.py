"""Track building: deduplication, association and segmentation of reports."""
