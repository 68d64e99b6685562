"""Checks, saves, shows and takes back verified queries, for every interface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.pipeline.thread_state import gives_same_figures
from agents.tools.extract_sql import straighten_quotes
from agents.writer.team_warnings import add_team_warnings
from agents.writer.verified import find_metric_units, run_verified_query
from bot.app.access import NotAllowed, Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from data.errors import QueryError
from kg.schema.issues import select_errors
from kg.search.verified import is_visible
from kg.semantic.query import MetricQuery
from kg.sql_checks.validate import validate_sql
from kg.store.queries import Pairs, PastQuery
from kg.store.sections import SavedSection, find_frozen_section
from kg.store.team_db import timestamp_now
from kg.taught.corrections import digest_metrics
from kg.taught.dates import UnclearPlace, require_movable
from kg.taught.matching import Match, SetAside, VerifiedQueries
from kg.taught.meanings import read_meanings
from kg.taught.places import check_places
from kg.text.normalize import find_relative_period, normalize_question, strip_marks
from kg.view import View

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


@dataclass(frozen=True)
class Trial:
    """A verified query that has run, and is not saved yet."""

    entry: PastQuery
    answer: Answer


def try_draft(draft: Draft, service: Service, principal: Principal, *, may_scan: bool = False) -> Trial:
    """Run a draft as askers will. Raises `InvalidInput` if it does not run, or would not stay right."""
    require_steward(principal)
    with service.open_run(principal, f"verify {draft.question}") as run:
        run.may_scan = may_scan
        entry = _make_entry(draft, principal, run)
        try:
            match = Match(entry, VerifiedQueries(run.view, run.calendar).bind_dates(entry))
            answer = run_verified_query(entry.plain_question, match, run)
        except SetAside as error:
            raise InvalidInput(name_sql_field(0), str(error)) from error
        if answer.status == "failed":
            errors = " ".join(issue.message for issue in select_errors(answer.issues))
            raise InvalidInput(name_sql_field(0), f"The query does not run. {errors or answer.summary}")
        add_team_warnings(answer, run)
        replaced = entry.replaced_query
        if replaced and answer.result and not gives_same_figures(replaced, match.query.sql, run):
            entry = replace(entry, replaced_metrics=digest_metrics(replaced, run.view, run.calendar))
    return Trial(entry, answer)


def save_trial(trial: Trial, view: View) -> None:
    view.sources.queries.add_verified(replace(trial.entry, time=timestamp_now()))


def take_back(question: str, service: Service, principal: Principal) -> list[PastQuery]:
    """Take back every verified query that answers a question, and return them. Their history is kept."""
    require_steward(principal)
    view = service.open_view(principal)
    verified = VerifiedQueries(view, service.calendar())
    entries = [entry for entry in verified.iter_entries(strip_marks(question)) if is_visible(entry, view)]
    for entry in entries:
        person = principal.person
        removal = PastQuery("", entry.question, person.login, timestamp_now(), person.name, wordings=entry.wordings)
        view.sources.queries.add_verified(removal)
    return entries


def list_history(question: str, verified: VerifiedQueries) -> list[PastQuery]:
    """Return the verifications and withdrawals for a question that the asker may see, newest first."""
    question = strip_marks(question)
    keys = {normalize_question(question), *(key for entry in verified.iter_entries(question) for key in entry.keys)}
    history = [entry for entry in verified.view.sources.queries.list_history() if not keys.isdisjoint(entry.keys)]
    visible = [entry for entry in history if not entry.sql or is_visible(entry, verified.view)]
    return visible if any(entry.sql for entry in visible) else []


def describe_entry(entry: PastQuery) -> str:
    action = "Verified" if entry.sql else "Taken back"
    origin = ", in an imported file" if entry.is_imported else ""
    return f"{action} by {entry.verified_by} on {entry.time[: len('YYYY-MM-DD')]}{origin}"


def describe_reach(entry: PastQuery) -> list[str]:
    """Say which questions a verified query answers."""
    lines = []
    if entry.wordings:
        lines.append(f"It also answers {', '.join(f'“{wording}”' for wording in entry.wordings)}.")
    if entry.replaces or entry.request:
        lines.append("It holds for any other wording that asks for the same figure.")
    if entry.question != entry.plain_question:
        lines.append("It answers the same question with other values in the marked places.")
    if entry.as_of:
        lines.append(f"Its dates move on with “{find_relative_period(entry.plain_question)}”.")
    if entry.replaced_metrics:
        lines.append("Its figure differs from the metric's, so other answers from that metric will carry a warning.")
    return lines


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


def require_steward(principal: Principal) -> None:
    if not principal.person.is_steward:
        raise NotAllowed("Only a steward can do that. To say what you think of an answer, press Helpful or Wrong.")


def _make_entry(draft: Draft, principal: Principal, run: RunContext) -> PastQuery:
    view = run.view
    question = " ".join(draft.question.split())
    plain = strip_marks(question)
    if not normalize_question(plain) or len(question) > MAX_QUESTION_LENGTH:
        raise InvalidInput(QUESTION_FIELD, f"Enter a question of up to {MAX_QUESTION_LENGTH} characters.")
    for position, section in enumerate(draft.sections):
        if errors := select_errors(validate_sql(section.sql, view)):
            raise InvalidInput(name_sql_field(position), " ".join(error.message for error in errors))

    verified = VerifiedQueries(view, run.calendar)
    if _asks_something_else(plain, draft, verified):
        draft = replace(draft, wordings=(), asked_query=None)
    first = draft.sections[0]
    is_analysis = len(draft.sections) > 1
    reading = draft.asked_query or verified.read_question(plain)
    replaced = reading if reading and reading != first.metric_query and not first.explain_change else None
    entry = PastQuery(
        first.sql,
        question,
        user=principal.person.login,
        time=timestamp_now(),
        verified_by=principal.person.name,
        request=first.request,
        # The form shows no assumptions, so the steward does not vouch for them.
        sections=tuple(replace(s, trust="", explanation="", assumptions=()) for s in draft.sections if is_analysis),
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


def _asks_something_else(question: str, draft: Draft, verified: VerifiedQueries) -> bool:
    """Return whether the steward changed the question's meaning, so that the SQL does not answer the asker's."""
    if not draft.wordings or normalize_question(question) in map(normalize_question, draft.wordings):
        return False
    reading = verified.read_question(question)
    if reading and draft.asked_query:
        return not verified.is_same(reading, draft.asked_query)
    return find_relative_period(question) not in map(find_relative_period, draft.wordings)


def _collect_wordings(question: str, draft: Draft, verified: VerifiedQueries) -> tuple[str, ...]:
    """Return the draft's other wordings, and those of the entries that it replaces, so that none of them lives on."""
    texts = [question, *draft.wordings]
    earlier = [entry for text in texts for entry in verified.iter_entries(text)]
    earlier += verified.iter_entries("", draft.asked_query) if draft.asked_query else []
    period = find_relative_period(question)
    for entry in earlier:
        # "Last month" and the month's name are one question only for now.
        if is_visible(entry, verified.view) and find_relative_period(entry.question) == period:
            texts += [entry.plain_question, *entry.wordings]
    by_key: dict[tuple[str, ...], str] = {}
    for text in texts:
        by_key.setdefault(normalize_question(text), text)
    return tuple(by_key.values())[1:]


def _find_day_of_dates(entry: PastQuery, draft: Draft, run: RunContext) -> str:
    """Return the day on which the SQL's fixed dates were those of the question's relative period, if it has any."""
    sections: Sequence[SavedSection] = entry.list_sections()
    frozen = find_frozen_section(entry.question, sections, run.view.warehouse.parse)
    if not frozen:
        return ""
    position, period = frozen
    today = run.calendar.now.date()
    origin = None if entry.sections else entry.replaced_query
    reason = ""
    for day in dict.fromkeys([draft.written_on or today, today]):
        dated = replace(entry, as_of=day.isoformat())
        try:
            if not sections[position].request:
                require_movable(sections[position].sql, entry.plain_question, day, run.view, run.calendar, origin)
                VerifiedQueries(run.view, run.calendar).bind_dates(dated)
                return dated.as_of
        except (UnclearPlace, QueryError) as error:
            reason = str(error)
    advice = reason or "Use CURRENT_DATE, so that the period moves on."
    subject = f"Section {position + 1}" if entry.sections else "The SQL"
    raise InvalidInput(
        name_sql_field(position), f"{subject} has fixed dates that I cannot move with “{period}”. {advice}"
    )
