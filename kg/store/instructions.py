"""Standing instructions to the language model, from files and from stewards in a chat."""

from dataclasses import dataclass

from kg.store.team_db import TeamStore, timestamp_now

MAX_INSTRUCTION_LENGTH = 1000


@dataclass(frozen=True)
class Instruction:
    """One standing instruction."""

    text: str
    channel: str = ""
    """Empty if it holds for the whole team."""
    author: str = ""
    """Empty for one from a file."""
    id: int = 0
    """0 for one from a file, which only an import can remove."""


class InstructionStore:
    """Reads all instructions, and writes those that are given in a chat."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def list_all(self) -> list[Instruction]:
        """Return the team's instructions and then the channels', each in the order in which they were given."""
        db = self._store.db
        rows = [
            *db.execute("SELECT text, ltrim(coalesce(channel, ''), '#') FROM instructions ORDER BY source, rowid"),
            *db.execute("SELECT text, channel, author, id FROM chat_instructions ORDER BY id"),
        ]
        return sorted((Instruction(*row) for row in rows), key=lambda instruction: bool(instruction.channel))

    def add(self, text: str, channel: str, author: str) -> None:
        """Add an instruction, unless it holds there already."""
        if not any((other.text, other.channel) == (text, channel) for other in self.list_all()):
            row = {"text": text, "channel": channel, "author": author, "time": timestamp_now()}
            self._store.insert("chat_instructions", row)

    def remove(self, instruction_id: int) -> None:
        self._store.write("DELETE FROM chat_instructions WHERE id = ?", [instruction_id])
