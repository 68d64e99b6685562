"""What a query means against the catalog."""
