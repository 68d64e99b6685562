"""The ways in which a call to the model can fail."""

from data.errors import AskwellError, WarehouseUnreachable

NO_KEY = "set ANTHROPIC_API_KEY in the environment or in .env, and start askwell again"


class ModelError(AskwellError):
    """The model gave nothing usable."""


class ModelUnavailable(ModelError):
    """The API did not take the request."""


OUTAGES = (ModelUnavailable, WarehouseUnreachable)
"""Failures that say nothing about the question, so that it is worth asking again."""
