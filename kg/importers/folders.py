"""Read the files that a command or the settings name, and those in the folders among them."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from data.errors import SetupError
from kg.importers.context import ImportContext
from kg.importers.files.reader import UnknownKind
from kg.importers.source_reader import ParsedFile, read_source

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".yml", ".yaml")


@dataclass
class Batch:
    """The files of one import."""

    files: list[ParsedFile] = field(default_factory=list)
    unrecognized: dict[Path, list[str]] = field(default_factory=dict)
    """For each folder that was read, the files in it that are of no known kind."""

    def read(
        self, paths: Sequence[Path], context: ImportContext, known_paths: Collection[Path | None], from_settings: bool
    ) -> None:
        """Add files and folders, each once. A file in `known_paths` was imported before, so it must be readable."""
        seen = {file.source.path for file in self.files}
        for path in sorted(paths, key=lambda path: not path.is_dir()):
            folder = path.resolve() if path.is_dir() else None
            skipped = self.unrecognized.setdefault(folder, []) if folder else []
            for file_path in _iter_files(path) if folder else [path]:
                if (resolved := file_path.resolve()) in seen:
                    continue
                seen.add(resolved)
                name = file_path.relative_to(path).as_posix() if folder else path.name
                is_optional = bool(folder) and resolved not in known_paths
                if file := _read_if_recognized(file_path, context) if is_optional else read_source(file_path, context):
                    source = replace(file.source, name=name, folder=str(folder or ""), from_settings=from_settings)
                    self.files.append(replace(file, source=source))
                else:
                    skipped.append(name)


def _read_if_recognized(path: Path, context: ImportContext) -> ParsedFile | None:
    if path.suffix.lower() not in _SUFFIXES or not path.is_file():
        return None
    try:
        return read_source(path, context, is_optional=True)
    except SetupError as error:
        if isinstance(error.__cause__, UnknownKind):
            return None
        raise


def _iter_files(folder: Path) -> Iterator[Path]:
    """Yield the files in and below a folder, in a fixed order, except hidden ones and editors' lock files."""

    def refuse(error: OSError) -> None:
        raise SetupError(f"{error.filename}: {error.strerror}. Check its permissions.") from error

    for parent, folder_names, file_names in os.walk(folder, onerror=refuse):
        folder_names[:] = sorted(name for name in folder_names if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(file_names) if not name.startswith((".", "~$")))
