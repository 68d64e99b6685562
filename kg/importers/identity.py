"""Decide which stored source each incoming file is, though it may have been moved, renamed or checked out elsewhere."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from kg.importers.checkouts import are_in_one_checkout, have_same_place
from kg.semantic.parts import iter_elements, split_model
from kg.semantic.spec import ModelSpec, Part
from kg.store.sources import EXPORT_EDITS, RowsByTable, Source

Subjects = set[tuple[Hashable, ...]]


class SourceMatcher:
    """Pairs incoming sources with stored ones, by the strongest evidence first."""

    def __init__(
        self, stored: Sequence[Source], load_rows: Callable[[Source], RowsByTable], configured: Collection[Path] = ()
    ) -> None:
        """`configured` has the files and folders that every build reads."""
        self._stored = stored
        self._load_rows = load_rows
        self._configured = configured
        self._subjects: dict[tuple[Path | None, str, str, str], Subjects] = {}

    def match(self, incoming: Sequence[Source]) -> tuple[list[Source | None], list[Source]]:
        """Return the stored source that each incoming one is, if any, and the others that they make obsolete."""
        matches: list[Source | None] = [None] * len(incoming)
        free = {old.name: old for old in self._stored}

        def pair(is_same: Callable[[Source, Source], bool]) -> None:
            for position, new in enumerate(incoming):
                if not matches[position] and (old := next((old for old in free.values() if is_same(new, old)), None)):
                    matches[position] = free.pop(old.name)

        pair(_has_same_path)
        pair(self.is_same_artifact)
        pair(lambda new, old: _is_named_after_folder(new, old) and self._is_moved(new, old))
        pair(lambda new, old: new.name == old.name and self._is_moved(new, old))
        pair(self._is_moved)
        pair(self._is_renamed)
        twins = self._find_twin_folders(incoming, matches)
        pair(lambda new, old: (new.folder, old.folder) in twins and new.name == old.name and not old.is_dbt)
        twin_folders = {old_folder for _, old_folder in twins}
        # An earlier version of askwell stored an artifact once for each path that it was read from.
        obsolete = [
            old
            for old in free.values()
            if (old.folder in twin_folders and not old.is_dbt and old.kind != EXPORT_EDITS)
            or any(self.is_same_artifact(new, old) for new in incoming)
        ]
        return matches, obsolete

    def find_restored(self, exported: Source, exported_names: Collection[str]) -> Source | None:
        """Return the stored source that one in an export is a version of."""
        for old in self._stored:
            if (exported.path and _has_same_path(exported, old)) or self.is_same_artifact(exported, old):
                return old
            if exported.kind != old.kind or old.is_dbt:
                continue
            if old.name == exported.name and not exported.path:
                return old
            may_be_same = old.name == exported.name or old.name not in exported_names
            if may_be_same and not self.is_configured(old) and self._holds_most(old, of=exported):
                return old
        return None

    def is_configured(self, source: Source) -> bool:
        return source.path in self._configured or (bool(source.folder) and Path(source.folder) in self._configured)

    def is_same_artifact(self, new: Source, old: Source) -> bool:
        """Compare dbt artifacts by their projects or, if one is unknown or may have been renamed, by their contents."""
        if new.kind != old.kind or not new.is_dbt:
            return new.kind == old.kind == EXPORT_EDITS
        if new.project and new.project == old.project:
            return True
        if new.project and old.project and new.path != old.path:
            return False
        if not old.project and not self._list_subjects(old):
            return True  # It is empty, as a catalog without comments is, so nothing is lost with it.
        return self._holds_most(new, of=old) or self._holds_most(old, of=new)

    def _is_moved(self, new: Source, old: Source) -> bool:
        """Return whether a file with the same name, at another path, is the same file."""
        if not _is_same_kind_of_file(new, old) or _get_file_name(new) != _get_file_name(old):
            return False
        if new.kind == "queries" or (new.from_settings and not old.from_settings):  # Unrelated logs share queries.
            return self._is_renamed(new, old)
        if _is_gone(old):
            return bool(self._list_subjects(new) & self._list_subjects(old))
        return self._may_be_other_checkout(new, old) and (
            self._holds_most(new, of=old) or self._holds_most(old, of=new)
        )

    def _is_renamed(self, new: Source, old: Source) -> bool:
        if not _is_same_kind_of_file(new, old):
            return False
        is_namesake = _get_file_name(new) == _get_file_name(old) or _have_same_folder_name(new.folder, old.folder)
        is_left_behind = _is_gone(old) or (is_namesake and self._may_be_other_checkout(new, old))
        return is_left_behind and self._holds_most(new, of=old)

    def _may_be_other_checkout(self, new: Source, old: Source) -> bool:
        """Return whether two files that both exist may be copies of one, and not two files of one repository."""
        if not new.path or not old.path or self.is_configured(old) or (new.from_settings and not old.from_settings):
            return False
        if old.folder and new.path.is_relative_to(old.folder):
            return False
        if are_in_one_checkout(new.path, old.path):
            return False
        if have_same_place(new.path, old.path):
            return True
        # Only the contents can tell, and several files may well extend one element.
        extended = _list_fields((old.model or ModelSpec()).overlays)
        return self._holds_most(new, of=old) and extended <= _list_fields(split_model(new.model or ModelSpec()))

    def _find_twin_folders(self, incoming: Sequence[Source], matches: list[Source | None]) -> set[tuple[str, str]]:
        """Return each incoming folder with the stored ones that are the same folder at another path."""
        pairs = [(new, old) for new, old in zip(incoming, matches, strict=True) if old and not old.is_dbt]
        twins = set()
        for folders in {(new.folder, old.folder) for new, old in pairs if new.folder and old.folder}:
            new_folder, old_folder = folders
            shared = [old for new, old in pairs if (new.folder, old.folder) == folders and new.path != old.path]
            supplied_count = sum(old.folder == old_folder and not old.is_dbt for old in self._stored)
            is_likely = True
            if Path(old_folder).is_absolute() and Path(old_folder).exists():
                shared = [old for old in shared if not _is_gone(old)]  # The others were moved out of it.
                has_no_other_files = len(shared) == sum(new.folder == new_folder and not new.is_dbt for new in incoming)
                is_likely = has_no_other_files or _have_same_folder_name(new_folder, old_folder)
            if len(shared) * 2 > supplied_count or (is_likely and len(shared) * 2 == supplied_count):
                twins.add(folders)
        return {(new, old) for new, old in twins if new != old}

    def _holds_most(self, source: Source, of: Source) -> bool:
        """Return whether one source speaks of most of what the other does."""
        held, wanted = self._list_subjects(source), self._list_subjects(of)
        if not source.is_dbt and source.model and source.model.metrics:  # Several files may repeat their entities.
            wanted = {subject for subject in wanted if subject[0] == "metric"} or wanted
        return len(held & wanted) * 2 > len(wanted)

    def _list_subjects(self, source: Source) -> Subjects:
        key = (source.path, source.name, source.stored_name, source.time)
        if key not in self._subjects:
            self._subjects[key] = _list_subjects(source.model or ModelSpec(), self._load_rows(source), source)
        return self._subjects[key]


def _list_subjects(model: ModelSpec, rows: RowsByTable, source: Source) -> Subjects:
    """Return what a source speaks of, whatever it says about it."""
    keys = [*(key for key, _ in iter_elements(model)), *(part.key for part in model.overlays)]
    subjects: Subjects = {key for key in keys if key[0] != "attribute"}
    subjects |= {("metric", "", metric.name) for metric in model.omitted_metrics}
    described = [*rows.get("descriptions", []), *rows.get("facts", [])]
    if source.is_dbt:
        tables = [*(row["table"] for row in described), *(entity.table for entity in model.entities)]
        return subjects | {("table", table.lower()) for table in tables}
    subjects |= {("table", row["table"].lower(), row.get("column", "").lower()) for row in described}
    subjects |= {("term", row["term"].lower(), row.get("channel", "")) for row in rows.get("jargon", [])}
    subjects |= {("instruction", row["text"], row["channel"]) for row in rows.get("instructions", [])}
    for row in rows.get("queries", []):
        is_verified = row["verified_by"] and row["question"]
        subjects.add(("question", row["question"]) if is_verified else (row["sql"], row["user"], row["time"]))
    return subjects


def _has_same_path(new: Source, old: Source) -> bool:
    if new.path != old.path or EXPORT_EDITS in (new.kind, old.kind):
        return False
    return not (new.project and old.project and new.project != old.project)


def _is_same_kind_of_file(new: Source, old: Source) -> bool:
    return new.kind == old.kind and not new.is_dbt


def _is_gone(source: Source) -> bool:
    return not source.path or not source.path.exists()


def _get_file_name(source: Source) -> str:
    return (source.path or PurePosixPath(source.name)).name


def _have_same_folder_name(first: str, second: str) -> bool:
    return bool(first) and Path(first).name == Path(second).name


def _is_named_after_folder(new: Source, old: Source) -> bool:
    """Return whether the stored source has the name that the file would get to tell it from a namesake."""
    return new.path is not None and old.name.endswith(f"/{new.name}") and new.path.as_posix().endswith(f"/{old.name}")


def _list_fields(parts: Iterable[Part]) -> Subjects:
    """Return the fields that some parts set. Each synonym counts as one, since synonyms add up."""
    return {
        (part.key, name, word)
        for part in parts
        for name, value in part.fields.items()
        for word in (value if name == "synonyms" else [""])
    }
