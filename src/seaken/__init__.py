"""Ship behavior, reception maps and audits from AIS data."""
