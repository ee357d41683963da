"""Port calls, voyages, encounters, crossings, fishing events, places and density."""
