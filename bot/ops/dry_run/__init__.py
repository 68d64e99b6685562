"""Shows what an import would change, by making it on a copy of the home folder."""
