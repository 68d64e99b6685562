"""A metric's daily figures, and which of them are unusual."""
