"""The application and its interfaces: the command line, Slack, the local chat and MCP."""
