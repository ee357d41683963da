"""The bronze and silver layers of a store, with crash-safe writes."""
