"""AIS reports: their schema, NMEA and the providers' layouts."""
