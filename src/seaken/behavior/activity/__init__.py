"""The activity of a vessel under way: transit, fishing, drifting or loitering."""
