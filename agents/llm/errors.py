"""The ways in which a call to the LLM can fail."""

from data.errors import AskwellError, WarehouseUnreachable

SET_KEY_ADVICE = "set ANTHROPIC_API_KEY in the environment or in .env, and start askwell again"
MALFORMED_REPLY = "The model's reply was malformed. Ask again."


class LLMError(AskwellError):
    """The LLM did not give a usable reply."""


class LLMUnavailable(LLMError):
    """The API could not be reached, or did not accept the request."""


OUTAGE_ERRORS = (LLMUnavailable, WarehouseUnreachable)
"""Failures that have nothing to do with the question, so asking again may work."""
