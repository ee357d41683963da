"""Features that the audit checks compute from tracks."""
