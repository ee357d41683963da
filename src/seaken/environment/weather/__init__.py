"""ERA5 and forecast files, read onto the grid."""
