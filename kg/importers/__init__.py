"""Readers for the files that a team imports."""
