"""The semantic model: what a team's metrics mean, and how a metric query becomes SQL."""
