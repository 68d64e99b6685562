"""The warehouse: engines, the read-only guard and the sample."""
