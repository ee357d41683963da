"""A simulator of traffic, weather and reception, with known ground truth."""
