"""Finding tables, columns, examples and metrics for a question."""
