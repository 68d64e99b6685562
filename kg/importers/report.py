"""Say what an import or a removal did."""

import json
from collections.abc import Iterator, Sequence

from kg.importers.folders import Batch
from kg.importers.plan import ImportPlan, index_base
from kg.importers.source_reader import ParsedFile
from kg.semantic.merge import Layer
from kg.semantic.overlays import list_overridden_fields
from kg.semantic.parts import SECTION_BY_KIND, iter_elements
from kg.semantic.problems import ModelProblem
from kg.semantic.spec import Metric, ModelSpec
from kg.store.export_rows import HELPFUL_SECTION, ChatRows
from kg.store.glossary import Glossary
from kg.store.sources import EXPORT_EDITS, RowsByTable, Source, merge_sources
from kg.taught.instructions import REACHES_ONLY_THE_MODEL, find_setting

MAX_LISTED_NAMES = 10
_CHAT_SUBJECTS = {
    "definitions": ("definitions", "term"),
    "verified": ("verified queries", "question"),
    "chat_instructions": ("instructions", "text"),
    HELPFUL_SECTION: ("helpful answers", "question"),
}
"""For each section of an export, what it is called and the column that names a row."""


def list_locations(source: Source) -> set[str]:
    """Return where each element of a source's model was written."""
    spec = source.model or ModelSpec()
    return {element.source_location for element in [*(element for _, element in iter_elements(spec)), *spec.overlays]}


def describe_file(file: ParsedFile, plan: ImportPlan, problems: list[ModelProblem], glossary: Glossary) -> list[str]:
    source = file.source
    old = plan.before.get(source.stored_name)
    remarks = ["unchanged" if source.time else _describe_counts(source, source.rows)]
    if old and old.path and old.path != source.path and source.kind != EXPORT_EDITS:
        remarks.append(f"takes the place of {old.path}")
    remarks += file.remarks
    if not file.is_hand_written:
        locations = list_locations(source)
        omitted = [problem for problem in problems if problem.source_location in locations]
        remarks += [f"not carried over: {problem.subject}: {problem.message}" for problem in omitted]
    if source.rows.get("jargon"):
        entries = glossary.list_entries()
        defined_by_people = {entry.key for entry in entries if not entry.imported}
        for entry in entries:
            if entry.imported and entry.author == source.name and entry.key in defined_by_people:
                remarks.append(f"“{entry.term}” stays as it was set with define")
    remarks += describe_instructions([row["text"] for row in source.rows.get("instructions", [])])
    return [f"{source.name}: {remark}" for remark in remarks]


def describe_instructions(texts: Sequence[str]) -> list[str]:
    """Return the remarks on a file's standing instructions."""
    if not texts:
        return []
    return [REACHES_ONLY_THE_MODEL, *(f"“{text}”: {advice}" for text in texts if (advice := find_setting(text)))]


def describe_restored(sources: Sequence[Source], chat_before: ChatRows, chat_after: ChatRows) -> list[str]:
    """Name the sources that an export restored, and what it restored of what people taught in chats."""
    lines = [f"restored {source.name} ({_describe_counts(source, source.rows)})" for source in sources]
    for section, rows in chat_after.items():
        title, column = _CHAT_SUBJECTS[section]
        known = {(row[column], row["time"]) for row in chat_before[section]}
        if names := dict.fromkeys(f"“{row[column]}”" for row in rows if (row[column], row["time"]) not in known):
            lines.append(f"restored {title}: {_list_names(list(names))}")
    return lines


def describe_removals(plan: ImportPlan) -> list[str]:
    """Say which sources go, and which elements leave the model. Call it while their rows are still stored."""
    lines = [f"{old.name}: removed ({_describe_counts(old, plan.load_rows(old))})" for old in plan.removed]
    kept = merge_sources(plan.after).spec
    kept_keys = {key for key, _ in iter_elements(kept)} | {(Metric.kind, "", m.name) for m in kept.omitted_metrics}
    lost = [
        f"{element.kind} `{element.name}`"
        for key, element in iter_elements(merge_sources(plan.before.values()).spec)
        if key not in kept_keys and element.kind in SECTION_BY_KIND and not getattr(element, "hidden", False)
    ]
    lost.sort(key=lambda subject: not subject.startswith(Metric.kind))
    return [*lines, f"No longer in the model: {_list_names(lost)}."] if lost else lines


def describe_unrecognized(batch: Batch) -> list[str]:
    """Name the files that were passed over, starting with those nearest to the top of their folder."""
    return [
        f"{folder.name}/: not recognized, so not imported: {_list_names(sorted(names, key=lambda n: n.count('/')))}"
        for folder, names in batch.unrecognized.items()
        if names
    ]


def iter_overlay_remarks(plan: ImportPlan) -> Iterator[str]:
    """Yield a line for each change to an element that one of the team's own files overrides, or no longer extends."""
    for layer in (Layer.WRITTEN, Layer.EDITED):
        sources = [source for source in plan.after if source.layer == layer]
        if not sources:
            continue
        old_base, base = index_base(plan.before.values(), layer), index_base(plan.after, layer)
        for source in sources:
            spec = source.model or ModelSpec()
            old = plan.before.get(source.stored_name)
            old_keys = {part.key for part in old.model.overlays} if old and old.model else set()
            for part in spec.overlays:
                was, now = old_base.get(part.key), base.get(part.key)
                overridden = list_overridden_fields(part, now or {})
                start = f"{part.source_location}: {part.subject}"
                if now and overridden and not (was and part.key in old_keys):
                    own = ", ".join(f"`{name}`" for name in part.fields if name != "synonyms")
                    yield f"{start} overrides {own}"
                for name in overridden:
                    if was and now and was[name] != now[name]:
                        change = f"from {_show(was[name])} to {_show(now[name])}"
                        yield f"{start}: the imported `{name}` changed {change}, but stays overridden here"
                if was and not now and part.kind == "attribute" and ("entity", "", part.owner) in base:
                    yield f"{start}: what it extended is gone, so it now stands alone"
            for key, element in iter_elements(spec):
                if key in old_keys and key in old_base and element.kind in SECTION_BY_KIND:
                    subject = f"{element.kind} `{element.name}`"
                    yield f"{element.source_location}: {subject}: what it extended is gone, so it now stands alone"


def _show(value: object) -> str:
    if value in ("", None, [], {}):
        return "nothing"
    return f"“{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}”"


def _list_names(names: Sequence[str]) -> str:
    listed = ", ".join(names[:MAX_LISTED_NAMES])
    return f"{listed} and {len(names) - MAX_LISTED_NAMES:,} more" if len(names) > MAX_LISTED_NAMES else listed


def _describe_counts(source: Source, rows: RowsByTable) -> str:
    """Summarize a source, as in "metrics: 3, queries: 1". A count of 0 is shown only if it is the only one."""
    counts = {section: len(elements) for section, elements in source.model or [] if section != "omitted_metrics"}
    if source.model:
        counts["overlays"] = sum(bool(part.fields) for part in source.model.overlays)
    if source.model and source.layer == Layer.IMPORTED:  # The hidden ones are inputs that the conversion made.
        counts["metrics"] = sum(not metric.hidden for metric in source.model.metrics)
    counts |= {table: len(table_rows) for table, table_rows in rows.items()}
    if len(counts) > 1:
        counts = {kind: count for kind, count in counts.items() if count}
    return ", ".join(f"{kind}: {count:,}" for kind, count in counts.items()) or "nothing"
