"""The digest of the key metrics."""
