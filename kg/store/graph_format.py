"""graph.db: all that a build derives."""

GRAPH_FORMAT = 5
"""Raise it with any change to what is stored; a graph of another format is built again."""

TABLE_TRAITS_DTYPE = [("group", "i4"), ("family", "i4"), ("queries", "i4"), ("deprecated", "?"), ("certified", "?")]
"""What search knows of every table at once."""
