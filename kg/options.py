"""What settings tell a build."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kg.embeddings import Embedder
from kg.progress import Progress
from kg.semantic.periods import Calendar


@dataclass(frozen=True)
class BuildOptions:
    source_files: Sequence[Path]
    scan_seconds: float
    value_budget: int
    describe_limit: int
    history_days: int
    embed: Embedder | None
    calendar: Callable[[], Calendar]
    progress: Progress
    invents_history: bool = True
