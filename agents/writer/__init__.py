"""The writer, a step of its ladder a file. It climbs only as far as the question needs."""
