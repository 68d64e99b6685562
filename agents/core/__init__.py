"""The types that every agent shares: questions, answers and the state of one run."""
