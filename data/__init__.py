"""Access to the warehouse: dialects, engines, the read-only guard, access policies and the sample data."""
