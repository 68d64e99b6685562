"""Measuring accuracy: a file for each kind of suite, with its own rule for a right result."""
