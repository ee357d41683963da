"""The audit checks, one module per finding kind."""
