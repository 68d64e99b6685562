"""Proposes metrics, filters and dimensions for the semantic model, from past queries and column profiles."""
