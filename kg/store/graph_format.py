"""The parts of the graph.db format that its writer and its reader share."""

GRAPH_FORMAT = 9
"""Increase this with any change to what is stored. A graph in another format is rebuilt."""

TABLE_TRAITS_DTYPE = [("group", "i4"), ("family", "i4"), ("queries", "i4"), ("deprecated", "?"), ("certified", "?")]
"""The NumPy record stored for each table, which lets search score all tables at once."""
