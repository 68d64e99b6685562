"""Building the graph from the warehouse and from what the team imported."""
