"""Ingestion, live recording and maintenance of a store."""
