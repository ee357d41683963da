"""Every timing and accuracy run. Run one with `python -m benchmarks.NAME`."""
