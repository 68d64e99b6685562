"""Find the tables, columns, examples, metrics, values, definitions and verified queries that fit a question."""
