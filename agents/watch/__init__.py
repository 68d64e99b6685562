"""Watches the numbers with no model call: the digest, unusual days and alerts."""
