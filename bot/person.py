"""Someone in a chat, as its transport has identified them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    login: str
    is_steward: bool = False
