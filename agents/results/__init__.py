"""Formatting, comparing and checking query results."""
