"""The two stores.

team.db holds what people gave or did. It cannot be rebuilt, so it changes only through migrations.
graph.db holds what a build derives, and each build replaces it.
"""
