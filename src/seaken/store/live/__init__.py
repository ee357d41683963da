"""Live feeds: sources, the journal and its publisher."""
