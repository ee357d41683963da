"""Reading, filtering, converting and summarizing AIS input."""
