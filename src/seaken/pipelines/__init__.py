"""Whole jobs, as users call them."""
