"""Text, CSV, JSON Lines and YAML, whatever they describe."""
