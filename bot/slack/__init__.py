"""Slack over Socket Mode: a thin transport under the conversation layer."""
