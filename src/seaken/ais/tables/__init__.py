"""Conversion of providers' tables to reports and vessels."""
