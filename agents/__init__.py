"""The model client, its tools, and the agents that turn a question into an answer."""
