"""Combine the edits in one copy of an export with those that were imported from other copies."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from kg.semantic.overlays import DEFINITION_FIELDS, is_new_definition
from kg.semantic.parts import Fields, Key, split_model
from kg.semantic.spec import ModelSpec, Part
from kg.store.sources import Source, SourceRow


def list_edits(source: Source) -> list[Part]:
    return split_model(source.model or ModelSpec())


def merge_edits(new: Source, stored: Source, recorded: Source, own_files: Collection[str]) -> Source:
    """Add the stored edits that the file neither knew of nor contradicts.

    `recorded` has the edits that it was exported with. Those that were read from `own_files` are its own to undo.
    """
    known, given = _index(recorded), _index(new)
    others = [part for part in list_edits(stored) if part.source_file not in own_files]
    untouched = {part.key for part in others if given.get(part.key) == known.get(part.key)}
    kept = []
    for part in others:
        if part.key in untouched:
            kept.append(part)
        elif fields := _select_compatible(part, known.get(part.key, {}), given.get(part.key, {})):
            kept.append(part.model_copy(update={"fields": fields, "copied": {}}))
    if kept:
        own = [part for part in list_edits(new) if part.key not in untouched]
        new = replace(new, model=ModelSpec(overlays=[*own, *kept]))
    if stored.path and stored.path.name in own_files:
        return new
    rows = dict(new.rows)
    for table, row in _iter_unseen_rows(stored, new, recorded):
        rows[table] = [*rows.get(table, []), row]
    return replace(new, rows=rows)


def describe_dropped_edits(merged: Source, stored: Source, recorded: Source) -> Iterator[str]:
    """Yield a remark for each stored edit that is lost, unless the file was exported with it."""
    known, kept = _index(recorded), _index(merged)
    for part in list_edits(stored):
        fields = _subtract(_subtract(part.fields, known.get(part.key, {})), kept.get(part.key, {}))
        if names := ", ".join(f"`{name}`" for name in fields):
            yield f"drops the earlier edit at {part.source_location}: {names} of {part.subject}"
    for _, row in _iter_unseen_rows(stored, merged, recorded):
        yield f"drops the earlier addition of “{_get_subject(row)}”"


def _index(source: Source) -> dict[Key, Fields]:
    """Return all the edited fields of each element."""
    edited: dict[Key, Fields] = {}
    for part in list_edits(source):
        fields = edited.get(part.key, {})
        synonyms = [*fields.get("synonyms", []), *part.fields.get("synonyms", [])]
        edited[part.key] = fields | part.fields | ({"synonyms": synonyms} if synonyms else {})
    return edited


def _subtract(fields: Fields, other: Fields) -> Fields:
    rest = {name: value for name, value in fields.items() if name != "synonyms" and (name, value) not in other.items()}
    synonyms = [word for word in fields.get("synonyms", []) if word not in other.get("synonyms", [])]
    return rest | ({"synonyms": synonyms} if synonyms else {})


def _select_compatible(part: Part, known: Fields, given: Fields) -> Fields:
    """Return the fields of a stored edit that are news to the file, and that it leaves open."""
    taken = given.keys() - {"synonyms"}
    has_definition = is_new_definition(part.kind, given) or is_new_definition(part.kind, part.fields)
    if has_definition and not taken.isdisjoint(DEFINITION_FIELDS):
        taken |= {*DEFINITION_FIELDS, "time"}
    fields = _subtract(_subtract(part.fields, known), given)
    return {name: value for name, value in fields.items() if name not in taken}


def _iter_unseen_rows(stored: Source, *others: Source) -> Iterator[tuple[str, SourceRow]]:
    for table, rows in stored.rows.items():
        seen = {_get_subject(row) for other in others for row in other.rows.get(table, [])}
        yield from ((table, row) for row in rows if _get_subject(row) not in seen)


def _get_subject(row: SourceRow) -> str:
    return row.get("question") or row.get("text", "")
