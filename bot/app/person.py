"""The identity of the person who is asking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    """A user, as identified by the interface that they use."""

    id: str
    name: str
    login: str
    """Their warehouse login, which personalises search."""
    is_steward: bool = False
    is_member: bool = True
    """False for a guest, and for someone from another company."""
    groups: frozenset[str] = frozenset()
    """The Slack user groups that they belong to, among those mentioned in the settings."""
    timezone: str = ""
