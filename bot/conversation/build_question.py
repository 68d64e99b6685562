"""Turns a job into the question that the agents answer, with its thread or the stored query that it runs again."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from agents.core.question import MetricQuestion, Question, SavedQuery, ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.transport import Transport
from bot.store import tasks
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from kg.store.queries import decode_pairs
from kg.store.sections import SavedSection

EDITED_SQL = "The SQL as edited"
"""What stands for the question of a query that someone edited."""
DM_MEMORY = timedelta(minutes=30)
"""In a DM people follow up outside the thread, so a new message is read with the answers this recent."""
MAX_DM_ANSWERS = 3


@dataclass(frozen=True)
class QuestionBuilder:
    """Gathers what one job's question needs."""

    job: Job
    principal: Principal
    service: Service
    transport: Transport

    @cached_property
    def earlier_answers(self) -> list[StoredAnswer]:
        """The answers that the job may follow up on, oldest first."""
        answers = AnswerStore(self.service.team_db)
        if self.job.parent_thread:
            return self._keep_earlier(answers.list_in_thread(self.job.channel, self.job.parent_thread))
        if self.job.thread and self.principal.is_direct_message:
            recent = self._keep_earlier(answers.list_since(self.job.channel, datetime.now(UTC) - DM_MEMORY))
            last_with_query = [answer for answer in recent if answer.has_query or answer.is_overview][-1:]
            return [answer for answer in recent if answer in last_with_query or answer in recent[-MAX_DM_ANSWERS:]]
        return []

    def build(self, task: tasks.QuestionTask) -> Question:
        """Return the task's question. Raises `AskwellError` if it refers to an answer that the asker may not see."""
        match task:
            case tasks.Ask(text):
                return self._ask_in_thread(text)
            case tasks.Overheard(text):
                return replace(self._ask_in_thread(text), overheard=True)
            case tasks.AskSuggestion(text):
                return replace(self._ask_in_thread(text), intent="write")
            case tasks.RunMetricQuery(text, metric_query, explain_change):
                metric_question = MetricQuestion(metric_query, explain_change)
                return replace(self._ask_in_thread(text), intent="write", metric_question=metric_question)
            case tasks.Fix(text):
                return Question(text, self.job.user, intent="fix", effort=self.service.settings.effort)
            case tasks.Explore(answer_id):
                answer = self._load(answer_id)
                doubted = make_rerun_question(answer).saved_query if answer.doubt else None
                return replace(self._ask_in_thread(answer.question), intent="write", effort="deep", doubted=doubted)
            case tasks.RunAnyway(answer_id, agreed_bytes):
                return replace(make_rerun_question(self._load(answer_id)), may_scan=True, agreed_bytes=agreed_bytes)
            case tasks.Corrected(answer_id):
                return make_rerun_question(self._load(answer_id))
            case tasks.ExportCsv(answer_id, may_scan, agreed_bytes):
                question = _make_export_question(self._load(answer_id), self.service.settings.csv_rows)
                return replace(question, may_scan=may_scan, agreed_bytes=agreed_bytes)
            case tasks.RunEditedSql(answer_id, sql):
                return _make_edited_question(self._load(answer_id), sql)

    def _keep_earlier(self, answers: list[StoredAnswer]) -> list[StoredAnswer]:
        """Leave out, for an edited message, the answers to its old wording and to what came after it."""
        if self.job.asked_at == self.job.ts:
            return answers
        return [answer for answer in answers if float(answer.ts) < float(self.job.asked_at)]

    def _load(self, answer_id: int) -> StoredAnswer:
        return AnswerHistory(self.service).load(answer_id, self.principal)

    def _ask_in_thread(self, text: str) -> Question:
        return Question(text, self.job.user, history=self._read_history(), effort=self.service.settings.effort)

    def _read_history(self) -> tuple[ThreadMessage, ...]:
        """Return the thread so far, without the answers that the asker may not see."""
        messages_by_ts = dict(self.transport.read_thread_history(self.job)) if self.job.parent_thread else {}
        return AnswerHistory(self.service).build_thread(self.earlier_answers, messages_by_ts, self.principal)


def make_rerun_question(answer: StoredAnswer, *, is_exact: bool = False) -> Question:
    """Return the question that asks for a stored answer again. SQL that a person wrote is always run as it is."""
    sections = answer.list_sections()
    is_by_bot = any(section.trust or section.request or section.overview_day for section in sections)
    is_by_person = answer.intent == "fix" or (bool(answer.sql) and not is_by_bot)
    saved = SavedQuery(
        sections,
        answer.time,
        answer.doubt,
        meanings=decode_pairs(answer.meanings),
        stands_alone=answer.stands_alone,
        is_exact=is_exact or is_by_person,
        asked_query=answer.asked_query,
    )
    return Question(answer.typed if answer.stands_alone else answer.question, intent="write", saved_query=saved)


def _make_export_question(answer: StoredAnswer, max_rows: int) -> Question:
    """Return the question that fetches all the rows of each section.

    It runs the stored SQL, so that the files cover the same dates. A change analysis or an overview takes several
    queries, and is worked out again.
    """
    sections = tuple(
        replace(section, request=section.request if section.explain_change else "", trust="", choices=())
        for section in answer.list_sections()
        if section.sql or section.overview_day
    )
    if len(sections) == 1:  # The question says what its file holds.
        sections = (replace(sections[0], title=""),)
    question = make_rerun_question(replace(answer, sections=sections), is_exact=True)
    return replace(question, text=answer.question, row_cap=max_rows)


def _make_edited_question(answer: StoredAnswer, sql: str) -> Question:
    """Return the question that runs the SQL from an answer's form. Once edited, it stands alone and has no label."""
    if any(sql.split() == stored.split() for stored in answer.all_sql):
        return make_rerun_question(answer)
    return Question(EDITED_SQL, intent="write", saved_query=SavedQuery((SavedSection(sql),), is_exact=True))
