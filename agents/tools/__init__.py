"""What the agents look up and run, and how it is written into prompts."""
