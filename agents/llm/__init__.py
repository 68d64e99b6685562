"""Everything that talks to the LLM. No other package knows the Messages API's wire format."""
