"""Reading and writing CSV, JSON and Parquet tables, and parsing their cells."""
