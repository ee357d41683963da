"""Prefetching, out-of-core partitioning and distributed execution."""
