"""Readers for dbt's artifacts."""
