"""Parses questions into metric queries without an LLM. It gives up unless every meaningful word is accounted for."""
