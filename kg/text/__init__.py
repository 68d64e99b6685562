"""Words, periods, embeddings and digests. Nothing here knows the warehouse."""
