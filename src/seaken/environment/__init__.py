"""Weather, refractivity and terrain on the grid."""
