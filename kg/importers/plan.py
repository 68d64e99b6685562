"""Work out what an import would store and remove, without changing team.db."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePosixPath

from data.errors import SetupError
from kg.importers.changes import VerifiedTimes, apply_verified_times, collect_verified_times, have_same_rows
from kg.importers.exports.contents import Export
from kg.importers.exports.edit_merging import describe_dropped_edits, list_edits, merge_edits
from kg.importers.exports.edits import find_edits
from kg.importers.folders import Batch
from kg.importers.identity import SourceMatcher
from kg.importers.source_reader import ParsedFile
from kg.semantic.merge import Layer, select_new_elements
from kg.semantic.overlays import separate_overlays
from kg.semantic.parts import Fields, Key, digest_model, index_fields, relocate
from kg.semantic.spec import ModelSpec
from kg.store.export_rows import was_removed
from kg.store.sources import EXPORT_EDITS, SAVED_IN_SLACK, RowsByTable, Source, SourceStore, merge_sources
from kg.store.team_db import TeamStore
from kg.text.hashing import digest


class ImportPlan:
    """The sources before and after one import. What an export holds is restored first, and files then replace it."""

    def __init__(self, store: TeamStore, configured: Collection[Path] = ()) -> None:
        self._store = store
        self._sources = SourceStore(store)
        self._configured = configured
        self.before = {source.name: source for source in self._sources.list_sources()}
        """The stored and the restored sources, by name."""
        self.restored: list[tuple[ParsedFile, list[Source]]] = []
        """Each export, with those of its sources that are new here."""
        self.files: list[ParsedFile] = []
        """The files to store. One whose source has a time is unchanged."""
        self.removed: list[Source] = []
        self.rewritten: list[Source] = []
        """The team's other files, in which an element has become an overlay, or has ceased to be one."""
        self._separated: dict[str, ModelSpec] = {}
        """The stored model of each of the team's files, as it stands against the new imported elements."""

    @property
    def after(self) -> list[Source]:
        removed_names = {source.name for source in self.removed}
        kept = {name: source for name, source in self.before.items() if name not in removed_names}
        written = [*self.rewritten, *(file.source for file in self.files)]
        return list((kept | {source.stored_name or source.name: source for source in written}).values())

    def add_batch(self, batch: Batch, is_all_settings: bool = False) -> None:
        """Plan the import of files. With `is_all_settings`, what the settings no longer name is removed."""
        export_names = {file.source.name for file in batch.files if file.export}
        files = [self._open_export(file, file.export) if file.export else file for file in batch.files]
        matcher = SourceMatcher(list(self.before.values()), self.load_rows, self._configured)
        incoming = _drop_repeated_artifacts([file for file in files if file], matcher)
        matches, obsolete = matcher.match([file.source for file in incoming])
        matched_names = {old.name for old in matches if old}
        obsolete_names = {old.name for old in obsolete}
        self._leave_out_deleted_files(
            [old for file, old in zip(incoming, matches, strict=True) if old and file.source.folder], matched_names
        )
        self.removed += [
            old
            for old in self.before.values()
            if old.name not in matched_names
            and (old.name not in export_names or old.kind == EXPORT_EDITS)  # An export took the file's place.
            and (old.name in obsolete_names or _has_left(old, batch) or (is_all_settings and old.from_settings))
        ]
        for file, old in zip(incoming, matches, strict=True):
            self.files.append(replace(file, source=self._identify(file.source, old, matcher)))
        self._separate_overlays()
        times = self._load_verified_times() if any(file.source.rows.get("queries") for file in self.files) else {}
        self.files = [replace(file, source=self._keep_times(file.source, times)) for file in self.files]
        self._leave_configured_artifacts(matcher)
        self._drop_empty_edits()

    def load_rows(self, source: Source) -> RowsByTable:
        return source.rows or (self._sources.load_rows(source.stored_name) if source.stored_name else {})

    def _open_export(self, file: ParsedFile, export: Export) -> ParsedFile | None:
        """Plan to restore an export's sources, and return its edits as a file, if it has a say in them."""
        stored = dict(self.before)
        try:
            edits = None if export.is_old or file.errors else find_edits(file.source, export, stored)
            self.restored.append((file, self._restore(file, export)))
        except ValueError as error:
            raise SetupError(f"{file.source.path}: {error}") from error
        if not edits:
            return replace(file, remarks=[], export=None) if file.is_hand_written else None
        file.remarks.extend(edits.remarks)
        source = edits.source
        if old := self.before.get(EXPORT_EDITS):
            own_files = _list_own_files(source, old, export)
            if (
                not edits.is_new
                and not any(part.source_file in own_files for part in list_edits(old))
                and EXPORT_EDITS not in own_files
            ):
                return None
            old = replace(old, rows=self.load_rows(old))
            source = merge_edits(source, old, edits.recorded, own_files)
            file.remarks.extend(describe_dropped_edits(source, old, edits.recorded))
        return replace(file, source=source, remarks=[], export=None) if edits.is_new or old else None

    def _restore(self, file: ParsedFile, export: Export) -> list[Source]:
        """Add an export's sources that are new here. One that every import reads brings back nothing once removed."""
        matcher = SourceMatcher(list(self.before.values()), self.load_rows, self._configured)
        names = {source.name for source in export.sources}
        restored = []
        for source in export.sources:
            old = matcher.find_restored(source, names)
            if old and old.kind == SAVED_IN_SLACK and old.model and source.model:
                if (added := select_new_elements(source.model, old.model)) != ModelSpec():
                    restored.append(replace(old, model=old.model + added))
            elif old:
                self._require_unedited(source, old, export)
                if old.time != source.time and old.kind != EXPORT_EDITS and is_named_by_hand(file):
                    file.remarks.append(f"its version of {source.name} is not restored, as {old.name} is already here")
            elif was_removed(self._store, source.name, source.time) and (source.folder or not is_named_by_hand(file)):
                if is_named_by_hand(file):
                    file.remarks.append(
                        f"{source.name} is not restored, as it was removed here. To have it again, import its folder"
                    )
            else:
                name = _choose_name(source, {*self.before, *(other.name for other in restored)})
                folder = source.folder and digest(sorted(names), source.folder)
                restored.append(replace(source, name=name, stored_name=name, folder=folder))
        self.before |= {source.name: source for source in restored}
        return restored

    def _leave_out_deleted_files(self, found_in_folders: list[Source], matched_names: Collection[str]) -> None:
        """Restore no file that the folder being imported has lost.

        An export does not say where a folder was. It is taken for one that has the export, or another of its files.
        """
        folders = {source.folder for source in found_in_folders}
        for file, sources in self.restored:
            for source in [source for source in sources if source.folder and source.name not in matched_names]:
                if file.source.folder or source.folder in folders:
                    sources.remove(source)
                    del self.before[source.name]
                    file.remarks.append(
                        f"{source.name} is not restored, as it came from a folder and is not in this one. "
                        "If it was kept elsewhere, import that folder, or the export on its own"
                    )

    def _require_unedited(self, exported: Source, old: Source, export: Export) -> None:
        """Raise `ValueError` if an export has other rows for the very version of a source that is stored."""
        if export.is_old or old.kind == EXPORT_EDITS or (old.name, old.time) != (exported.name, exported.time):
            return
        if not have_same_rows(self.load_rows(old), exported.rows, ignores_spacing=True):
            raise ValueError(f"its record of {old.name} was edited. Change that file, and import it instead.")

    def _identify(self, new: Source, old: Source | None, matcher: SourceMatcher) -> Source:
        """Give a source its name, and what it keeps from the one that it replaces."""
        if new.is_dbt:
            project = new.project or (old.project if old else "")
            file_name = f"{new.kind.removeprefix('dbt ').replace(' ', '_')}.json"
            new = replace(new, project=project, name=f"{project}/{file_name}" if project else new.name)
        taken = {*self.before, *(file.source.name for file in self.files)} - {source.name for source in self.removed}
        name = _choose_name(new, taken - {old.name if old else ""})
        if old:
            has_moved_within_folder = bool(new.folder) and new.folder == old.folder and new.path != old.path
            is_same_name = new.path == old.path or old.name.endswith(f"/{new.name}") or (new.is_dbt and not new.project)
            if is_same_name and not has_moved_within_folder and new.project == old.project:
                name = old.name
            is_still_there = new.path == old.path or (not new.folder and old.path and old.path.exists())
            stays_in_folder = (
                old.folder and is_still_there and Path(new.folder or old.folder).is_relative_to(old.folder)
            )
            new = replace(
                new,
                stored_name=old.name,
                model_time=old.model_time if new.model else "",
                folder=old.folder if stays_in_folder and (new.path == old.path or not new.is_dbt) else new.folder,
                from_settings=matcher.is_configured(new) and (old.from_settings or not old.path),
            )
        model = relocate(new.model, name) if new.model and new.kind != EXPORT_EDITS else new.model
        return replace(new, name=name, model=model)

    def _separate_overlays(self) -> None:
        """Reduce the team's own files to what differs from the elements that they extend."""
        for layer in (Layer.WRITTEN, Layer.EDITED):
            if not any(source.layer == layer for source in self.after):
                continue
            old_base = index_base(self.before.values(), layer)
            base = index_base(self.after, layer)
            earlier = {
                name: separate_overlays(old.model, old_base, old.model)
                for name, old in self.before.items()
                if old.model and old.layer == layer
            }
            given = {file.source.stored_name for file in self.files} | {source.name for source in self.removed}
            for position, file in enumerate(self.files):
                if file.source.model and file.source.layer == layer:
                    model = separate_overlays(file.source.model, base, earlier.get(file.source.stored_name))
                    self.files[position] = replace(file, source=replace(file.source, model=model))
            for name, old_model in earlier.items():
                model = separate_overlays(old_model, base, old_model)
                self._separated[name] = model
                if name not in given and digest_model(model) != digest_model(self.before[name].model):
                    self.rewritten.append(replace(self.before[name], model=model))

    def _load_verified_times(self) -> VerifiedTimes:
        """Return when each imported verified query last took effect, whichever file had it."""
        times = dict(collect_verified_times(self._sources.list_verified_rows(), ""))
        for source in self.before.values():
            times |= collect_verified_times(source.rows.get("queries", []), source.time)
        return times

    def _keep_times(self, new: Source, times: VerifiedTimes) -> Source:
        """Return a source with the time of the stored one if it is unchanged, and else with no time."""
        old = self.before.get(new.stored_name)
        if not old:
            return replace(new, rows=apply_verified_times(new.rows, times))
        old_rows = self.load_rows(old)
        own_times = collect_verified_times(old_rows.get("queries", []), old.time)
        rows = apply_verified_times(new.rows, {**times, **own_times})
        is_same_model = digest_model(new.model) == digest_model(self._separated.get(old.name, old.model))
        if not is_same_model or not have_same_rows(rows, apply_verified_times(old_rows, own_times)):
            return replace(new, rows=rows)
        if new.is_dbt and old.model:  # dbt lists its elements in no fixed order.
            new = replace(new, model=relocate(old.model, new.name))
        return replace(new, time=old.time)

    def _leave_configured_artifacts(self, matcher: SourceMatcher) -> None:
        """Refuse to replace a dbt artifact that the next build would read again from its own path."""
        for position, file in enumerate(self.files):
            old = self.before.get(file.source.stored_name)
            if not old or not old.is_dbt or not matcher.is_configured(old) or matcher.is_configured(file.source):
                continue
            if not file.source.time:
                raise SetupError(
                    f"Nothing was imported, because each build reads {old.name} from {old.path}. "
                    "Replace that file, or take it out of ASKWELL_SOURCES."
                )
            self.files[position] = replace(file, source=replace(old, rows=file.source.rows))

    def _drop_empty_edits(self) -> None:
        for file in list(self.files):
            source = file.source
            is_empty = not any(source.rows.values()) and (source.model or ModelSpec()) == ModelSpec()
            if source.kind == EXPORT_EDITS and is_empty:
                self.files.remove(file)
                self.removed += [self.before[source.stored_name]] if source.stored_name else []


def is_named_by_hand(file: ParsedFile) -> bool:
    """Return whether a command named the file itself, and it was not just in a folder or in the settings."""
    return not file.source.folder and not file.source.from_settings


def index_base(sources: Iterable[Source], layer: Layer) -> dict[Key, Fields]:
    """Return the fields of the elements that the sources of a layer extend."""
    return index_fields(merge_sources(source for source in sources if source.layer < layer).spec)


def _list_own_files(new: Source, old: Source, export: Export) -> set[str]:
    """Return the names under which an export's own earlier edits are stored."""
    name = new.path.name if new.path else new.name
    is_latest_file = bool(old.path and old.path.name == name)
    if not (old.path and old.path.exists()):
        is_latest_file |= any(source.kind == EXPORT_EDITS for source in export.sources)
    return {name, EXPORT_EDITS} if is_latest_file else {name}


def _has_left(old: Source, batch: Batch) -> bool:
    """Return whether a folder of the batch had supplied a source that none of the batch's files is."""
    if not old.folder or not old.path:
        return False
    return any(
        Path(old.folder) == folder or (old.path.is_relative_to(folder) and not old.path.exists())
        for folder in batch.unrecognized
    )


def _drop_repeated_artifacts(files: list[ParsedFile], matcher: SourceMatcher) -> list[ParsedFile]:
    """Keep one of several copies of a dbt artifact. Raises `SetupError` if they differ."""
    kept: list[ParsedFile] = []
    for file in files:
        new = file.source
        first = next((other.source for other in kept if matcher.is_same_artifact(new, other.source)), None)
        if not first:
            kept.append(file)
        elif digest_model(first.model) != digest_model(new.model) or not have_same_rows(first.rows, new.rows):
            raise SetupError(f"{first.path} and {new.path} are two versions of the same {new.kind}. Keep only one.")
    return kept


def _choose_name(source: Source, taken: Collection[str]) -> str:
    return next(name for name in _iter_names(source) if name not in taken)


def _iter_names(source: Source) -> Iterator[str]:
    """Yield the source's own name, that name after the name of its folder, and then numbered ones."""
    yield source.name
    depth = len(PurePosixPath(source.name).parts)
    if source.path and len(source.path.parts) > depth + 1:
        yield f"{source.path.parts[-depth - 1]}/{source.name}"
    yield from (f"{source.name} ({number})" for number in count(2))
