"""The roles that a model plays."""

from typing import Literal, get_args

StrongRole = Literal["writer", "fixer", "qa", "linker", "explorer", "judge"]
Role = Literal[StrongRole, "router", "ranker", "researcher", "finder", "summary", "describer", "profiler"]
STRONG_ROLES = get_args(StrongRole)
