"""Small tasks that the agents and the build delegate."""
