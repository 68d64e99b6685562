"""The operator's tools: health checks and evaluation runs."""
