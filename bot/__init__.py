"""The ways in: settings, the command line, the conversation and Slack."""
