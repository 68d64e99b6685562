"""Applies what people taught to a question or a query: verified queries, notes and terms."""
