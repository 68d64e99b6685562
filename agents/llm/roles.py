"""The roles that the LLM plays. Each role can be given its own model in the settings."""

from typing import Literal, get_args

StrongRole = Literal["writer", "fixer", "qa", "linker", "explorer", "judge"]
"""Roles that use the strong model by default."""
FastRole = Literal["router", "ranker", "researcher", "finder", "summary", "describer", "profiler"]
"""Roles that use the fast model by default."""
Role = Literal[StrongRole, FastRole]

STRONG_ROLES: tuple[StrongRole, ...] = get_args(StrongRole)
ROLES: tuple[Role, ...] = get_args(Role)
