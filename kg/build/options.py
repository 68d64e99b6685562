"""What settings tell a build."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kg.build.progress import ProgressCallback
from kg.text.embeddings import Embedder
from kg.text.periods import Calendar


@dataclass(frozen=True)
class BuildOptions:
    source_files: Sequence[Path]
    scan_seconds: float
    value_budget: int
    describe_limit: int
    history_days: int
    embed: Embedder | None
    calendar: Callable[[], Calendar]
    progress: ProgressCallback
    use_synthetic_history: bool = True
