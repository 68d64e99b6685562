"""Turns a typed Python function into a tool that the LLM can call."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import create_model

MAX_OUTPUT_CHARACTERS = 30_000


class Tool:
    """A function that the LLM can call.

    The function's name, parameters and docstring are sent to the LLM and to MCP clients, so changing them changes
    the prompt. Its signature also validates the arguments.
    """

    def __init__(self, function: Callable[..., str]) -> None:
        self._function = function
        self.name = function.__name__
        self.description = inspect.getdoc(function)
        self.signature = inspect.signature(function)
        fields: dict[str, Any] = {
            name: (parameter.annotation, ...) for name, parameter in self.signature.parameters.items()
        }
        self.input_model = create_model(self.name, **fields)

    def __call__(self, arguments: Mapping[str, object]) -> str:
        """Validate the arguments, call the function, and return its output, shortened if it is too long."""
        validated = dict(self.input_model.model_validate(arguments))
        output = self._function(**validated) or "Nothing was found."
        if len(output) > MAX_OUTPUT_CHARACTERS:
            return output[:MAX_OUTPUT_CHARACTERS] + "\n(The rest is left out.)"
        return output
