"""graph.db: all that a build derives."""

FORMAT = 2
"""Raise it with any change to what is stored; a graph of another format is built again."""
