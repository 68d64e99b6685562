"""The ways in which a call to the model can fail."""

from data.errors import AskwellError, WarehouseUnreachable

SET_KEY_ADVICE = "set ANTHROPIC_API_KEY in the environment or in .env, and start askwell again"


class LLMError(AskwellError):
    """The model gave nothing usable."""


class LLMUnavailable(LLMError):
    """The API did not take the request."""


OUTAGE_ERRORS = (LLMUnavailable, WarehouseUnreachable)
"""Failures that say nothing about the question, so that it is worth asking again."""
