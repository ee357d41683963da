"""Reception maps, range contours and their file formats."""
