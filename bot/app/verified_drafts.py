"""Turns what a steward wants to verify into an entry: for which words and metric query it holds, and until when."""

from dataclasses import dataclass, replace
from datetime import date

from agents.core.run_context import RunContext
from agents.tools.extract_sql import straighten_quotes
from agents.writer.verified import find_metric_units
from bot.app.definitions import InvalidInput
from bot.app.person import Person
from data.errors import QueryError
from kg.metric_questions.to_text import query_to_text
from kg.schema.issues import select_errors
from kg.search.verified import is_visible
from kg.semantic.query import MetricQuery
from kg.sql_checks.validate import validate_sql
from kg.store.queries import Pairs, PastQuery
from kg.store.sections import SavedSection, find_frozen_section
from kg.store.team_db import timestamp_now
from kg.taught.dates.question_periods import find_periods, have_same_days, is_relative
from kg.taught.dates.relative import UnclearPlace, require_movable
from kg.taught.matching import VerifiedQueries
from kg.taught.meanings import read_meanings
from kg.taught.places.fill import check_places
from kg.text.normalize import normalize_question, reads_clock, strip_courtesies, strip_marks
from kg.text.periods import Calendar
from kg.text.tokens import extract_terms

MAX_QUESTION_LENGTH = 500
QUESTION_FIELD = "question"


@dataclass(frozen=True)
class Draft:
    """What a steward wants to verify."""

    question: str
    sections: tuple[SavedSection, ...]
    wordings: tuple[str, ...] = ()
    """How the asker and the bot put the question."""
    asked_query: MetricQuery | None = None
    """The metric query that the asker's words were read as."""
    written_on: date | None = None
    """The day on which the SQL's dates were right, if that may not be today."""
    units: Pairs = ()
    changed_terms: tuple[str, ...] = ()
    """The terms of the question that meant something else when the SQL was written."""


def make_entry(draft: Draft, person: Person, run: RunContext) -> PastQuery:
    """Return the entry for a draft. Raises `InvalidInput` if it has errors, or would not stay right."""
    view = run.view
    question = " ".join(draft.question.split())
    plain = strip_marks(question)
    if not normalize_question(plain) or len(question) > MAX_QUESTION_LENGTH:
        raise InvalidInput(QUESTION_FIELD, f"Enter a question of up to {MAX_QUESTION_LENGTH} characters.")
    for position, section in enumerate(draft.sections):
        if errors := select_errors(validate_sql(section.sql, view)):
            raise InvalidInput(name_sql_field(position), " ".join(error.message for error in errors))

    verified = VerifiedQueries(view, run.calendar)
    if not _keeps_askers_question(plain, draft, verified):
        draft = replace(draft, wordings=(), asked_query=None)
    first, *later = draft.sections
    reading = draft.asked_query or verified.read_question(plain)
    if first.metric_query and not later:
        first = replace(first, request=_fit_period(first.metric_query, plain, reading, run.calendar).model_dump_json())
    replaced = reading if reading and not verified.is_same(reading, first.metric_query) else None
    entry = PastQuery(
        first.sql,
        question,
        user=person.login,
        time=timestamp_now(),
        verified_by=person.name,
        request=first.request,
        # The form shows no assumptions, so the steward does not vouch for them.
        sections=tuple(replace(part, trust="", explanation="", assumptions=()) for part in draft.sections if later),
        wordings=_collect_wordings(plain, draft, verified),
        replaces=MetricQuery(**replaced.dump_fields()).model_dump_json(exclude_defaults=True) if replaced else "",
        meanings=read_meanings("\n".join([plain, *draft.wordings]), view),
        units=find_metric_units(replaced, run) if replaced else draft.units,
    )
    entry = replace(entry, as_of=_find_day_of_dates(entry, draft, run))
    try:
        check_places(entry, view, run.calendar)
    except UnclearPlace as error:
        raise InvalidInput(QUESTION_FIELD, str(error)) from error
    return entry


def list_cautions(draft: Draft, entry: PastQuery, run: RunContext) -> list[str]:
    """Say why an entry that runs may still not answer its question."""
    cautions = [
        f"The meaning of “{term}” has changed since this SQL was first written. Check that it follows the new one."
        for term in draft.changed_terms
    ]
    if entry.metric_query and entry.replaced_query and not entry.sections:
        asked, computed = (
            query_to_text(q, run.view.semantic_model) for q in (entry.replaced_query, entry.metric_query)
        )
        cautions.append(f"The question asks for “{asked}”, but this query computes “{computed}”.")
    return cautions


def name_sql_field(position: int) -> str:
    """Return the name of the field that holds a section's SQL."""
    return f"section{position + 1}" if position else "sql"


def correct_section(section: SavedSection, typed_sql: str) -> SavedSection:
    """Return a section with the SQL that was typed. Once that differs, its metric query and title no longer hold."""
    if typed_sql.split() == section.sql.split():
        return section
    sql = straighten_quotes(typed_sql.strip())
    choices = tuple(
        choice for choice in section.choices if all(value in sql or value not in section.sql for value in choice.values)
    )
    return SavedSection(sql, choices=choices)


def _keeps_askers_question(question: str, draft: Draft, verified: VerifiedQueries) -> bool:
    """Return whether the steward's question is known to ask what the asker did."""

    def list_terms(text: str) -> list[str]:
        return extract_terms(strip_courtesies(text))

    if not draft.wordings or list_terms(question) in map(list_terms, draft.wordings):
        return True
    calendar = verified.calendar
    if bool(_list_moving_periods(question, calendar)) != bool(_list_moving_periods(draft.wordings[0], calendar)):
        return False
    return draft.asked_query is not None and verified.is_same(draft.asked_query, verified.read_question(question))


def _fit_period(query: MetricQuery, question: str, reading: MetricQuery | None, calendar: Calendar) -> MetricQuery:
    """Give a metric query the question's own words for its period. Raises `InvalidInput` if those are other days."""
    named = [reading.period] if reading else list(find_periods(question, calendar))
    if not named or query.period in named or (not reading and query.compare):
        return query
    for phrase in named:
        if have_same_days(calendar.parse_period(phrase), calendar.parse_period(query.period)):
            return query.model_copy(update={"period": phrase})
    raise InvalidInput(
        QUESTION_FIELD,
        f"The question is about {named[0] or 'all time'}, but the SQL is for {query.period or 'all time'}. "
        "Ask the question as you want it, and verify that answer.",
    )


def _collect_wordings(question: str, draft: Draft, verified: VerifiedQueries) -> tuple[str, ...]:
    """Return the draft's other wordings, and those of the entries that it replaces, so that none of them lives on."""
    texts = [question, *draft.wordings]
    earlier = [entry for text in texts for entry in verified.iter_entries(text)]
    earlier += verified.iter_entries("", draft.asked_query) if draft.asked_query else []
    is_moving = bool(_list_moving_periods(question, verified.calendar))
    for entry in earlier:
        if not is_visible(entry, verified.view):
            raise InvalidInput(
                QUESTION_FIELD,
                "This question has a verified query that uses data which you may not see, so you cannot replace it. "
                "Ask a steward who has access.",
            )
        # "Last month" and the month's name are one question only for now.
        if bool(_list_moving_periods(entry.plain_question, verified.calendar)) == is_moving:
            texts += [entry.plain_question, *entry.wordings]
    by_key: dict[tuple[str, ...], str] = {}
    for text in texts:
        by_key.setdefault(normalize_question(text), text)
    return tuple(by_key.values())[1:]


def _list_moving_periods(question: str, calendar: Calendar) -> list[str]:
    """Return the periods that name other days as time passes, such as "last week" or "November"."""
    return [phrase for phrase in find_periods(question, calendar) if is_relative(phrase, calendar)]


def _find_frozen_section(entry: PastQuery, run: RunContext) -> tuple[int, str] | None:
    """Return a section whose dates would not move on with the question, and its period, which may be a bare month."""
    parse = run.view.warehouse.parse
    if frozen := find_frozen_section(entry.question, entry.list_sections(), parse):
        return frozen
    period = entry.replaced_query.period if entry.replaced_query else ""
    is_written = not entry.request and not reads_clock(parse(entry.sql))
    return (0, period) if is_written and period and is_relative(period, run.calendar) else None


def _find_day_of_dates(entry: PastQuery, draft: Draft, run: RunContext) -> str:
    """Return the day on which the SQL's fixed dates were those of the question's relative period, if it has any."""
    frozen = _find_frozen_section(entry, run)
    if not frozen:
        return ""
    position, period = frozen
    section = entry.list_sections()[position]
    today = run.calendar.now.date()
    origin = None if entry.sections else entry.replaced_query
    advice = "Use CURRENT_DATE, so that the period moves on."
    for day in [] if section.request else dict.fromkeys([draft.written_on or today, today]):
        dated = replace(entry, as_of=day.isoformat())
        try:
            require_movable(section.sql, entry.plain_question, day, run.view, run.calendar, origin)
            VerifiedQueries(run.view, run.calendar).bind_dates(dated)
        except (UnclearPlace, QueryError) as error:
            advice = str(error)
        else:
            return dated.as_of
    subject = f"Section {position + 1}" if entry.sections else "The SQL"
    message = f"{subject} has fixed dates that I cannot move with “{period}”. {advice}"
    raise InvalidInput(name_sql_field(position), message)
