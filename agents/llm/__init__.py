"""The Messages API: its client, the tool loop and tool definitions."""
