"""Moves the dates of a verified query to the period that is asked for."""
