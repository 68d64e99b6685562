"""The way from a question to an answer: routing, the order of the steps, and who may see the result."""
