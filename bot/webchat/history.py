"""Keeps the local chat's latest messages and files in a folder that only its owner can read."""

import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from bot.render.blocks.kit import Block
from data.errors import SetupError

log = logging.getLogger(__name__)

MAX_ENTRIES = 300
MAX_ENTRY_BYTES = 20_000_000
"""For all entries together, with their pictures."""
MAX_FILE_BYTES = 100_000_000
"""For all attachments together. The newest is kept whatever its size."""
_OWNER_ONLY = 0o700
_ENTRY, _FILE, _PARTIAL = ".json", ".file", ".partial"


class Entry(BaseModel):
    """A message or a file, in the form that the page draws."""

    ts: Annotated[str, Field(pattern=r"^\d+\.\d+$")]
    thread: str
    """Empty outside any thread."""
    text: str
    blocks: list[Block] | None = None
    file: str | None = None
    """The name of its attachment."""
    key: str | None = None
    mine: bool = False
    private: bool = False


class ChatHistory:
    """The entries in order, each saved as a file of its own. The caller keeps threads from using it at once."""

    def __init__(self, folder: Path) -> None:
        self.entries: dict[str, Entry] = {}
        self._folder = folder
        self._entry_sizes: dict[str, int] = {}
        self._file_sizes: dict[str, int] = {}
        try:
            folder.mkdir(mode=_OWNER_ONLY, parents=True, exist_ok=True)
            folder.chmod(_OWNER_ONLY)
            self._load()
        except OSError as error:
            raise SetupError(
                f"The chat cannot keep its messages in {folder}: {error.strerror}. Make that a folder you can write to."
            ) from error

    def put(self, entry: Entry, *, is_lasting: bool = True) -> None:
        """Add or replace an entry, and drop the oldest. One that is not saved lasts until the chat stops."""
        content = entry.model_dump_json(exclude_defaults=True).encode()
        self.entries[entry.ts] = entry
        self._entry_sizes[entry.ts] = len(content)
        self._drop_oldest()
        if is_lasting:
            try:
                self._write(entry.ts + _ENTRY, content)
            except OSError as error:
                log.warning("A chat message could not be saved, so it lasts only until the chat stops: %s", error)

    def put_file(self, ts: str, content: bytes) -> None:
        """Save the attachment of the entry at `ts`. Raises `OSError`."""
        self._write(ts + _FILE, content)
        self._file_sizes[ts] = len(content)

    def list_files(self) -> list[str]:
        """Return the `ts` of each entry whose attachment is still kept."""
        return list(self._file_sizes)

    def read_file(self, ts: str) -> bytes | None:
        if ts in self._file_sizes:
            with suppress(OSError):
                return (self._folder / (ts + _FILE)).read_bytes()
        return None

    def _load(self) -> None:
        for path in sorted(self._folder.glob(f"*{_ENTRY}")):
            try:
                content = path.read_bytes()
                entry = Entry.model_validate_json(content)
            except (OSError, ValueError):
                log.warning("The chat message in %s cannot be read, and is left out. You can delete it.", path)
            else:
                self.entries[entry.ts] = entry
                self._entry_sizes[entry.ts] = len(content)
        for path in sorted(self._folder.iterdir()):
            if path.suffix == _FILE and path.stem in self.entries:
                self._file_sizes[path.stem] = path.stat().st_size
            elif path.suffix in (_FILE, _PARTIAL):  # A crash left it behind.
                path.unlink()
        self._drop_oldest()

    def _drop_oldest(self) -> None:
        while len(self.entries) > MAX_ENTRIES or _is_over(self._entry_sizes, MAX_ENTRY_BYTES):
            ts = next(iter(self.entries))
            del self.entries[ts], self._entry_sizes[ts]
            self._delete(ts + _ENTRY)
            self._drop_file(ts)
        while _is_over(self._file_sizes, MAX_FILE_BYTES):
            self._drop_file(next(iter(self._file_sizes)))

    def _drop_file(self, ts: str) -> None:
        if self._file_sizes.pop(ts, None) is not None:
            self._delete(ts + _FILE)

    def _delete(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / name).unlink()

    def _write(self, name: str, content: bytes) -> None:
        """Write a file whole or not at all. A temporary file is made readable by its owner only."""
        self._folder.mkdir(mode=_OWNER_ONLY, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(_PARTIAL, dir=self._folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            Path(partial).replace(self._folder / name)
        finally:
            Path(partial).unlink(missing_ok=True)


def _is_over(sizes: dict[str, int], limit: int) -> bool:
    return len(sizes) > 1 and sum(sizes.values()) > limit
