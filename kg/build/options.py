"""The settings that a build takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kg.build.progress import ProgressCallback
from kg.text.embeddings import Embedder
from kg.text.periods import Calendar


@dataclass(frozen=True)
class BuildOptions:
    """The inputs and limits that are the same for every build of one knowledge base."""

    source_files: Sequence[Path]
    """Files that are imported again at the start of each build."""
    max_file_bytes: float
    """The size of the largest file that may be imported."""
    scan_seconds: float
    """The total time that a build may spend on queries that read the warehouse's rows."""
    scan_bytes: float
    """The total that a build may be billed for, on a warehouse that bills scans."""
    value_budget: int
    """The most column values to index."""
    describe_limit: int
    """The most tables that the LLM describes in one build."""
    history_days: int
    """How far back to read the warehouse's own query log. With 0 it is not read."""
    embed: Embedder | None
    calendar: Callable[[], Calendar]
    """Returns the team's calendar at the current time."""
    progress: ProgressCallback
    use_synthetic_history: bool = True
    """Whether to make up example queries for the tables that no past query reads."""
