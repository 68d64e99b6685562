"""A function that the model can call. Its typed signature gives the schema and validates the arguments."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import create_model

MAX_CHARACTERS = 30_000


class Tool:
    def __init__(self, function: Callable[..., str]) -> None:
        self.name, self.description, self._function = function.__name__, inspect.getdoc(function), function
        self.signature = inspect.signature(function)
        parameters = self.signature.parameters.values()
        fields: dict[str, Any] = {parameter.name: (parameter.annotation, ...) for parameter in parameters}
        self.input_model = create_model(self.name, **fields)

    def __call__(self, arguments: Mapping[str, object]) -> str:
        text = self._function(**dict(self.input_model.model_validate(arguments))) or "Nothing was found."
        return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "\n(The rest is left out.)"
