"""Find what someone edited in an export's model, by comparing it with the sources that the export records."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from kg.importers.exports.contents import Export
from kg.importers.exports.records import make_checksum
from kg.semantic.merge import select_new_elements
from kg.semantic.overlays import DEFINITION_FIELDS, is_new_definition
from kg.semantic.parts import Fields, digest_model, dump_fields, index_fields, iter_elements, make_part
from kg.semantic.spec import ModelSpec
from kg.store.sources import EXPORT_EDITS, Source, merge_sources


class Edits(NamedTuple):
    source: Source
    """All that the export adds to its other sources, including the edits that it was exported with."""
    recorded: Source
    """The edits that it was exported with."""
    is_new: bool
    """Whether this file itself was edited."""
    remarks: list[str]


def find_edits(shown: Source, export: Export, stored: Mapping[str, Source]) -> Edits:
    """Compare the export's first part, `shown`, with its sources. Raises `ValueError` if the wrong part was edited."""
    earlier = next((source for source in export.sources if source.kind == EXPORT_EDITS), Source(None, {}, ModelSpec()))
    recorded = [source for source in [*export.built_in, *export.sources] if source.kind != EXPORT_EDITS]
    altered = [
        source.name
        for source in recorded
        if source.name in export.checksums and make_checksum(source.model) != export.checksums[source.name]
    ]
    # Replacing a text throughout the file also changes the record. The stored source then shows what it was.
    originals = {name: stored[name].model for name in altered if name in stored}
    base = [replace(source, model=originals.get(source.name, source.model)) for source in recorded]
    exported = select_new_elements(merge_sources([*base, replace(earlier, kind=EXPORT_EDITS)]).spec, ModelSpec())
    shown_model = shown.model or ModelSpec()
    is_model_edited = digest_model(shown_model) != digest_model(exported)
    for name, original in originals.items():
        if not is_model_edited or make_checksum(original) != export.checksums[name]:
            raise ValueError(f"its record of {name} was edited. Export again, and edit only the model at the top.")

    remarks = [f"its record of {name} was edited, and is restored so" for name in altered if name not in stored]
    model = earlier.model
    if is_model_edited:
        base_model = merge_sources(base).spec
        model = _subtract(shown_model, index_fields(base_model))
        remarks += _describe_deletions(shown_model, base_model)
    rows = {table: earlier.rows.get(table, []) + shown.rows.get(table, []) for table in {**earlier.rows, **shown.rows}}
    source = replace(shown, rows=rows, model=model, name=EXPORT_EDITS, kind=EXPORT_EDITS)
    return Edits(source, earlier, is_model_edited or any(shown.rows.values()), remarks)


def _subtract(shown: ModelSpec, base: Mapping[tuple[str, str, str], Fields]) -> ModelSpec:
    """Return the new elements and the changed fields, all as overlays."""
    parts = []
    for key, element in iter_elements(shown):
        given = dump_fields(element, exclude_defaults=True)
        if key not in base:
            parts.append(make_part(key, given, element.source_location))
            continue
        fields = {name: value for name, value in dump_fields(element).items() if value != base[key][name]}
        if added := [synonym for synonym in fields.pop("synonyms", []) if synonym not in base[key]["synonyms"]]:
            fields["synonyms"] = added
        if is_new_definition(element.kind, fields):
            fields = {name: value for name, value in fields.items() if name not in DEFINITION_FIELDS}
            fields |= {name: value for name, value in given.items() if name in (*DEFINITION_FIELDS, "time")}
        if fields:
            parts.append(make_part(key, fields, element.source_location))
    return ModelSpec(overlays=[*parts, *shown.overlays])


def _describe_deletions(shown: ModelSpec, base: ModelSpec) -> list[str]:
    """Return a remark for each source of which the edited model leaves something out."""
    shown_fields = index_fields(shown)
    named = {*shown_fields, *(part.key for part in shown.overlays)}
    deleted: dict[str, list[str]] = {}
    for key, element in iter_elements(base):
        kind, owner, name = key
        if key in shown_fields:
            kept = shown_fields[key].get("synonyms", [])
            missing = [f"the synonym “{word}”" for word in getattr(element, "synonyms", []) if word not in kept]
        else:
            is_missing = key not in named and (kind != "attribute" or ("entity", "", owner) in shown_fields)
            missing = [f"{kind} `{name}`"] if is_missing else []
        if missing:
            deleted.setdefault(element.source_file, []).extend(missing)
    return [
        f"deleted here, but in force until deleted in {file}: {', '.join(names)}" for file, names in deleted.items()
    ]
