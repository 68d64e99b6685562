"""The knowledge graph: stores, importers, indexes, search and SQL checks."""
