"""NMEA logs: lines to sentences, sentences to messages, messages to tables."""
