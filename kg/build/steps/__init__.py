"""What a build derives, one index a file."""
