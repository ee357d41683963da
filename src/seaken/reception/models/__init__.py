"""Reception models and their registry."""
