"""Downloads of AIS, weather and terrain."""
