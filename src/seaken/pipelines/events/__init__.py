"""The public functions of `seaken events`, `places` and `density`."""
