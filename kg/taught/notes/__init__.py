"""Tells whether a query follows the team's notes on its tables."""
