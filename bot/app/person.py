"""Someone in a chat, as its transport has identified them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    login: str
    is_steward: bool = False
    is_member: bool = True
    """False for a guest, and for someone from another company."""
    groups: frozenset[str] = frozenset()
    """Of the user groups that settings name, those that they are in."""
    timezone: str = ""
