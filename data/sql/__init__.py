"""Parsing, guarding and rewriting SQL."""
