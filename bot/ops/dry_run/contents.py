"""Reads what a team.db holds, and describes how that differs from another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from data.results import to_json
from kg.semantic.model_diff import Change, Fields, Parts, diff_models, diff_parts
from kg.semantic.spec import ModelSpec
from kg.store.glossary import Glossary
from kg.store.queries import PastQuery
from kg.store.sources import SourceStore
from kg.store.team_db import TeamStore

_MAX_FIELD_LINE = 100


@dataclass(frozen=True)
class Contents:
    """What an import can change."""

    model: ModelSpec
    named: Parts
    """The terms, notes, verified queries and instructions in force."""
    descriptions: Parts
    counted: dict[str, Counter[str]]
    """By their plural, the things that have no name and are only counted."""


def read_contents(store: TeamStore) -> Contents:
    sources = SourceStore(store)
    named = dict(_read_definitions(Glossary(store)))
    for query in sources.queries.list_verified():
        named["verified query", f"“{query.plain_question}”"] = _dump_verified(query)
    for text, channel in store.db.execute("SELECT text, channel FROM instructions"):
        named["instruction", _quote(text, channel)] = {}
    past_queries = (query for query in sources.queries.iter_past_queries() if not query.verified_by)
    return Contents(
        model=sources.load_model_spec(),
        named=named,
        descriptions={(table, column): {"text": text} for table, column, text in sources.list_descriptions()},
        counted={
            "past queries": Counter(to_json([query.sql, query.question]) for query in past_queries),
            "facts about tables": Counter(set(map(to_json, sources.list_facts()))),
        },
    )


def list_changes(before: Contents, after: Contents) -> list[Change]:
    """Return the changes to everything that has a name."""
    return [*diff_models(before.model, after.model), *diff_parts(before.named, after.named)]


def describe_action(action: str, changes: list[Change], before: Contents, after: Contents) -> list[str]:
    """Return the lines for all that is added, changed or removed: first by name, and then what is only counted."""
    lines = [line for change in changes if change.action == action for line in _describe_change(change)]
    descriptions = diff_parts(before.descriptions, after.descriptions)
    counts = {"descriptions": sum(change.action == action for change in descriptions)}
    for plural, old in before.counted.items():
        new = after.counted[plural]
        counts[plural] = {"added": new - old, "removed": old - new}.get(action, Counter()).total()
    return [*lines, *(f"{plural}: {count:,}" for plural, count in counts.items() if count)]


def _describe_change(change: Change) -> Iterator[str]:
    yield f"{change.kind} {change.name}"
    for field in change.fields:
        before = _format_field(field.before)
        after = _format_field(field.after)
        if len(before) + len(after) <= _MAX_FIELD_LINE:
            yield f"  {field.name}: {before} → {after}"
        else:
            yield from (f"  {field.name}:", f"    before: {before}", f"    after:  {after}")


def _format_field(value: object) -> str:
    return "(none)" if value in (None, "", [], {}) else to_json(value)


def _read_definitions(glossary: Glossary) -> Iterator[tuple[tuple[str, str], Fields]]:
    """Yield each term and note that is in force in the channel where it was defined."""
    for channel in {entry.channel for entry in glossary.list_entries()}:
        meanings: dict[tuple[str, str], list[str]] = {}
        for entry in glossary.list_current(channel):
            if entry.channel == channel:
                key = ("note on" if entry.table else "term", _quote(entry.term, channel))
                meanings.setdefault(key, []).append(entry.meaning)
        yield from ((key, {"meaning": "\n".join(texts)}) for key, texts in meanings.items())


def _dump_verified(query: PastQuery) -> Fields:
    """Return what decides a verified query's answer. The SQL of a metric query does not, since each run compiles it."""
    fields = {"question": query.question, "verified_by": query.verified_by, "wordings": list(query.wordings)}
    for number, section in enumerate(query.list_sections(), 1):
        suffix = f" of section {number}" if number > 1 else ""
        if metric_query := section.metric_query:
            fields[f"metric query{suffix}"] = metric_query.model_dump_json(exclude_defaults=True)
        else:
            fields[f"sql{suffix}"] = section.sql
    return fields


def _quote(text: str, channel: str) -> str:
    quoted = f"“{' '.join(text.split())}”"
    return f"{quoted} in the channel {channel}" if channel else quoted
