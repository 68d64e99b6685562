"""Finds the verified queries that an import breaks, or whose figures it changes."""

from dataclasses import dataclass, field

from agents.results.formatting import clip
from bot.ops.dry_run.figures import Failure, Side, are_equal, format_difference, format_figure
from data.results import Result
from kg.store.queries import PastQuery
from kg.store.sections import SavedSection
from kg.taught.corrections import digest_metrics
from kg.taught.matching import VerifiedQueries

_MAX_ROW_LENGTH = 120


@dataclass
class VerifiedReport:
    """One line for each verified query, or each section of one, that needs a look."""

    breaking: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    """Those that do not work before the import either."""
    changed: list[str] = field(default_factory=list)
    unmoved: list[str] = field(default_factory=list)
    """Those whose own SQL answers in the place of a metric that changes."""
    unknown: list[str] = field(default_factory=list)
    """Those whose SQL changes, and whose results could not be compared."""


def check_verified_queries(before: Side, after: Side) -> VerifiedReport:
    """Validate each query that is verified after the import, and run both versions of those whose SQL changes."""
    earlier = {query.keys[0]: query for query in before.view.sources.queries.list_verified()}
    report = VerifiedReport()
    for query in sorted(after.view.sources.queries.list_verified(), key=lambda query: query.plain_question):
        newly_changed = set(_find_changed_terms(query, after)) - set(_find_changed_terms(query, before))
        report.breaking += [f"“{query.question}”: the meaning of “{term}” changes." for term in sorted(newly_changed)]
        if metrics := _find_masked_metrics(query, before, after):
            report.unmoved.append(f"“{query.question}” keeps its own SQL, whatever {', '.join(metrics)} now gives.")
        old_sections = earlier[query.keys[0]].list_sections() if query.keys[0] in earlier else ()
        for index, section in enumerate(query.list_sections()):
            title = _name_section(query, index)
            new_sql = _find_working_sql(section, after)
            old_sql = _find_working_sql(old_sections[index], before) if index < len(old_sections) else None
            if isinstance(new_sql, Failure):
                lines = report.broken if isinstance(old_sql, Failure) else report.breaking
                lines.append(f"{title}: {new_sql.reason}")
            elif isinstance(old_sql, str) and old_sql != new_sql:
                _compare_results(title, before.run(old_sql), after.run(new_sql), report)
    return report


def _find_changed_terms(query: PastQuery, side: Side) -> list[str]:
    return VerifiedQueries(side.view, side.calendar).find_changed_terms(query)


def _find_masked_metrics(query: PastQuery, before: Side, after: Side) -> list[str]:
    """Return the metrics of the question that written SQL answers, if the import changes how they are computed."""
    asked = query.replaced_query or VerifiedQueries(after.view, after.calendar).read_question(query.plain_question)
    if query.request or not asked:
        return []
    old, new = (digest_metrics(asked, side.view) for side in (before, after))
    return asked.metrics if old and old != new else []


def _name_section(query: PastQuery, index: int) -> str:
    title = f"“{query.plain_question}”"
    return f"{title}, section {index + 1}" if len(query.sections) > 1 else title


def _find_working_sql(section: SavedSection, side: Side) -> str | Failure:
    """Return the SQL that a section would run now."""
    sql = section.sql
    if metric_query := section.metric_query:
        compiled = side.compile(metric_query)
        if isinstance(compiled, Failure):
            return compiled
        if side.view.graph.is_withdrawn(section.sql):
            return side.validate(section.sql) or Failure("The build withdraws it.")
        if refusal := side.check_conformance(compiled):
            return refusal
        sql = compiled.sql
    return side.validate(sql) or sql


def _compare_results(title: str, old: Result | Failure, new: Result | Failure, report: VerifiedReport) -> None:
    if isinstance(new, Failure):
        report.unknown.append(f"{title}: after the import: {new.reason}")
    elif isinstance(old, Failure):
        report.unknown.append(f"{title}: before the import: {old.reason}")
    elif old.truncated and new.truncated:  # The two may have been cut at different rows.
        report.unknown.append(f"{title}: it has more than the {len(new.rows):,} rows that one result may hold.")
    elif not are_equal(old, new):
        report.changed.append(f"{title}: {_describe_difference(old, new)}")


def _describe_difference(old: Result, new: Result) -> str:
    if all(len(result.rows) == len(result.columns) == 1 for result in (old, new)):
        return format_difference(old.rows[0][0], new.rows[0][0])
    text = f"rows: {_count_rows(old)} → {_count_rows(new)}"
    if len(old.columns) != len(new.columns):
        return f"{text}; columns: {len(old.columns)} → {len(new.columns)}"
    return f"{text}; for example {_pick_row(old, new)} → {_pick_row(new, old)}"


def _count_rows(result: Result) -> str:
    return f"{'over ' if result.truncated else ''}{len(result.rows):,}"


def _pick_row(result: Result, other: Result) -> str:
    """Return the first row that the other result lacks."""
    others = set(map(tuple, other.rows))
    row = next((row for row in result.rows if tuple(row) not in others), None)
    return "no such row" if row is None else f"({clip(' | '.join(map(format_figure, row)), _MAX_ROW_LENGTH)})"
