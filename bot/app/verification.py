"""Checks, saves, shows and takes back verified queries, for every interface."""

from dataclasses import dataclass, replace

from agents.core.answer import Answer
from agents.pipeline.answer_question import offer_the_rest
from agents.writer.same_figures import holds_figures
from agents.writer.team_warnings import add_team_warnings
from agents.writer.verified import run_verified_query
from bot.app.access import NotAllowed, Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.app.verified_drafts import Draft, list_cautions, make_entry, name_sql_field
from data.errors import AnswerTooExpensive
from kg.schema.issues import Issue, select_errors
from kg.search.verified import is_visible
from kg.store.queries import PastQuery
from kg.store.team_db import timestamp_now
from kg.taught.corrections import digest_metrics
from kg.taught.matching import Match, SetAside, VerifiedQueries
from kg.text.normalize import find_relative_period, normalize_question, strip_marks
from kg.view import View


@dataclass(frozen=True)
class Trial:
    """A verified query that has run, and is not saved yet."""

    entry: PastQuery
    answer: Answer
    cost_refusal: AnswerTooExpensive | None = None
    """The offer to run the queries that were left out for their cost."""

    @property
    def is_over_limit(self) -> bool:
        """Whether it must be tried again, once the steward has agreed to the cost."""
        return not self.answer.result or self.cost_refusal is not None


def try_draft(
    draft: Draft, service: Service, principal: Principal, *, may_scan: bool = False, agreed_bytes: int = 0
) -> Trial:
    """Run a draft as askers will. Raises `InvalidInput` if it does not run, or would not stay right."""
    require_steward(principal)
    with service.open_run(principal, f"verify {draft.question}") as run:
        run.agree_to_scan(may_scan, agreed_bytes)
        entry = make_entry(draft, principal.person, run)
        try:
            match = Match(entry, VerifiedQueries(run.view, run.calendar).bind_dates(entry))
            answer = run_verified_query(entry.plain_question, match, run)
        except SetAside as error:
            raise InvalidInput(name_sql_field(0), str(error)) from error
        if answer.status == "failed":
            errors = " ".join(issue.message for issue in select_errors(answer.issues))
            raise InvalidInput(name_sql_field(0), f"The query does not run. {errors or answer.summary}")
        add_team_warnings(answer, run)
        answer.general_issues += [Issue("warning", "caution", text) for text in list_cautions(draft, entry, run)]
        replaced = entry.replaced_query
        if replaced and answer.result and not holds_figures(answer.result, replaced, run):
            entry = replace(entry, replaced_metrics=digest_metrics(replaced, run.view))
    offer_the_rest(answer, run)
    return Trial(entry, answer, run.cost_refusal)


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


def describe_reach(entry: PastQuery, draft: Draft | None = None) -> list[str]:
    """Say which questions a verified query answers."""
    lines = []
    left_out = [text for text in draft.wordings[:1] if normalize_question(text) not in entry.keys] if draft else []
    if left_out and not (entry.replaces and draft and draft.asked_query == entry.replaced_query):
        lines.append(f"It does not answer “{left_out[0]}”. If that is the same question, verify it in those words too.")
    if entry.wordings:
        lines.append(f"It also answers {', '.join(f'“{wording}”' for wording in entry.wordings)}.")
    if entry.replaces or entry.request:
        lines.append("It holds for any other wording that asks for the same figure.")
    if entry.question != entry.plain_question:
        lines.append("It answers the same question with other values in the marked places.")
    if entry.as_of:
        period = find_relative_period(entry.plain_question)
        lines.append(f"Its dates move on with “{period}”." if period else "Its dates move on with its period.")
    if entry.replaced_metrics:
        lines.append("It replaces the metric's figure, so other answers from that metric will carry a warning.")
    return lines


def require_steward(principal: Principal) -> None:
    if not principal.person.is_steward:
        raise NotAllowed("Only a steward can do that. To say what you think of an answer, press Helpful or Wrong.")
