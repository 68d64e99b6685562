"""Alerts: reading a request for one, and checking its condition."""
