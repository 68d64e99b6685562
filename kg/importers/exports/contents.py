"""What an export holds, whatever its format."""

from dataclasses import dataclass, field

from kg.store.export_rows import ChatRows
from kg.store.sources import Source


@dataclass(frozen=True)
class Export:
    """The contents of an export file."""

    model_yaml: str
    """The part that people may edit. In an old export, it is empty unless they did."""
    sources: list[Source] = field(default_factory=list)
    chat_rows: ChatRows = field(default_factory=dict)
    built_in: list[Source] = field(default_factory=list)
    """The models that come with askwell's sample. They only show what was edited, and are not restored."""
    checksums: dict[str, str] = field(default_factory=dict)
    """That of each source's model when it was exported, by the source's name."""
    is_old: bool = False
    """Whether it has JSON rows. Its edited model then takes the place of its sources' models."""
