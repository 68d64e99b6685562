"""Write and read the file format of `askwell export`.

An export is a series of YAML documents. The first is the merged semantic model, for people to edit. The second has
what people taught in chats, and each further one records a source. By comparing the first with the sources' models,
an import can tell what was edited, however those sources have changed since.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from ruamel.yaml.error import YAMLError

from kg.importers.exports import records
from kg.importers.exports.contents import Export
from kg.importers.exports.old_formats import read_old_export
from kg.importers.files.yaml_subset import read_document
from kg.importers.files.yaml_writer import write_yaml
from kg.importers.model_yaml import write_model
from kg.semantic.merge import select_new_elements
from kg.semantic.spec import ModelSpec
from kg.store.export_rows import CHAT_SECTIONS, HELPFUL_SECTION, read_chat_rows
from kg.store.sources import EXPORT_EDITS, HELPFUL_ANSWERS, Source, SourceStore, merge_sources
from kg.store.team_db import TeamStore

EXPORT_FORMAT = 2
_MARKER = f"--- # taught, format {EXPORT_FORMAT}, model above. Edit only that, and leave what follows as it is."
_MARKER_PATTERN = re.compile(r"^--- # taught, format (?P<format>\d+), model (?P<digest>\w+).*$", re.MULTILINE)
"""Only exports with JSON rows have a digest there."""
_END_MARKER = "... # end"


def write_export(store: TeamStore, built_model: ModelSpec, built_in: Collection[Path]) -> Iterator[str]:
    """Yield the text of an export, piece by piece. `built_model` is the graph's, which has the drafted parts."""
    source_store = SourceStore(store)
    with store.db.atomic():  # One consistent snapshot.
        sources = [source for source in source_store.list_sources() if source.kind != HELPFUL_ANSWERS]
        chat_rows = read_chat_rows(store)
        drafts = {section: [item for item in elements if item.inferred] for section, elements in built_model}
        model = select_new_elements(merge_sources(sources).spec + ModelSpec(**drafts), ModelSpec())
        yield write_model(_sort_elements(model))
        yield f"{_MARKER}\n"
        yield from write_yaml(
            {name: list(map(records.dump_chat_row, rows)) for name, rows in chat_rows.items() if rows}
        )
        folder_numbers: dict[str, int] = {}
        for source in sorted(sources, key=lambda source: source.path not in built_in):
            is_built_in = source.path in built_in
            if is_built_in and not source.model:
                continue
            if source.folder and not source.is_dbt and source.kind != EXPORT_EDITS:
                folder_number = folder_numbers.setdefault(source.folder, len(folder_numbers) + 1)
            else:
                folder_number = None
            rows = {} if is_built_in else source_store.load_rows(source.name)
            yield "---\n"
            yield from write_yaml(records.dump_source(replace(source, rows=rows), folder_number, is_built_in))
    yield f"{_END_MARKER}\n"


def read_export(text: str) -> Export | None:
    """Parse an export, or return None if the text is not one. Raises `ValueError` if it is damaged or too new."""
    if not _MARKER_PATTERN.search(text):
        return None
    model_yaml, export_format, digest, rest = _MARKER_PATTERN.split(text.replace("\r\n", "\n"), maxsplit=1)
    if int(export_format) > EXPORT_FORMAT:
        raise ValueError("this was exported by a newer askwell. Upgrade askwell to import it.")
    taught, end_marker, tail = rest.rpartition(f"\n{_END_MARKER}")
    if not end_marker:
        raise ValueError("this export is cut off before its last line. Export again.")
    if any(line.strip() and not line.lstrip().startswith("#") for line in tail.split("\n")):
        raise ValueError("there is text after this export's last line. Move it into the model at the top.")
    if digest != "above":
        return read_old_export(model_yaml, digest, taught)
    export = Export(model_yaml)
    first_line = model_yaml.count("\n") + 2
    for document in re.split(r"^--- *\n", f"{taught}\n".removeprefix("\n"), flags=re.MULTILINE):
        try:
            _add_document(read_document(document) or {}, export)
        except (YAMLError, ValueError, TypeError, KeyError, AttributeError) as error:
            mark = getattr(error, "problem_mark", None)
            place = f"line {first_line + mark.line}" if mark else f"the part that starts at line {first_line}"
            raise ValueError(f"{place} has changed since it was exported. Export again.") from error
        first_line += document.count("\n") + 1
    return export


def _add_document(document: records.Record, export: Export) -> None:
    if "source" in document:
        source: Source = records.load_source(document)
        (export.built_in if document.get("built_in") else export.sources).append(source)
        if "checksum" in document:
            export.checksums[source.name] = str(document["checksum"])
        return
    for section, rows in document.items():
        if section not in CHAT_SECTIONS:
            raise KeyError(section)
        export.chat_rows[section] = [
            records.load_source_row("queries", row) if section == HELPFUL_SECTION else records.load_chat_row(row)
            for row in rows
        ]


def _sort_elements(spec: ModelSpec) -> ModelSpec:
    """Put each section in an order that does not depend on that of the imports, with the drafts last."""
    sections = {
        section: sorted(elements, key=lambda item: (item.inferred, getattr(item, "source", ""), item.name))
        for section, elements in spec
    }
    return ModelSpec(**sections)
