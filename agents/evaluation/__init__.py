"""Measure accuracy. Each kind of suite has its own module, with its own rule for a correct result."""
