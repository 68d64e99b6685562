"""The marked places of a verified query, which can take other values."""
