"""The silver layer: decoded tables in Delta Lake or PostgreSQL."""
