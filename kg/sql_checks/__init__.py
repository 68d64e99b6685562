"""Check, repair and explain SQL against the catalog, without an LLM."""
