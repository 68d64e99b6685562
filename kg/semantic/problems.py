"""What can be wrong with an element of a semantic model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelProblem:
    """Something that is wrong with one element of a semantic model."""

    source_location: str
    """The file that defines the element, and the line if it is known."""
    subject: str
    """The element's kind and name, as in "metric `revenue`"."""
    message: str
    rival: str = ""
    """If the element is defined differently in another place, that place."""

    def __str__(self) -> str:
        return f"{self.source_location}: {self.subject}: {self.message}"
