"""The semantic model: what a team's metrics mean, and how a request for one becomes SQL."""
