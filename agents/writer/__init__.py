"""The writer, which answers questions about figures. agents/pipeline/steps.py gives the order of its steps."""
