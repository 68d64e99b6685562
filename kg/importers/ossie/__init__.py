"""The reader for Apache Ossie semantic models."""
