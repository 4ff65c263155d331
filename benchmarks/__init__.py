"""Bennu against PostgreSQL and DuckDB: the same work on each in one run, with the answers compared."""
