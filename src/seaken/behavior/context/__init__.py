"""The second stage of the shipped model, which judges each stop with its surroundings."""
