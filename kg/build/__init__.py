"""Builds graph.db from the warehouse and from what the team imported. Start at `pipeline.py`."""
