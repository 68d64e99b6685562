"""A request as the agents' question: with its thread, or with the stored query that it runs again."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from agents.core.question import Intent, Question, SavedQuery, ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory, request_of
from bot.conversation.transport import Transport
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from kg.metric_questions.change_questions import is_change_question

DM_MEMORY = timedelta(minutes=30)
"""In a DM people follow up outside the thread, so a new message is read with the answers this recent."""
_INTENTS: dict[str, Intent] = {"click": "write", "dig": "write", "fix": "fix"}


def earlier_turns(request: Job, service: Service) -> list[StoredAnswer]:
    turns = AnswerStore(service.team_db)
    if request.kind == "fix" or not request.thread:
        return []
    if request.thread != request.ts:
        return turns.list_in_thread(request.channel, request.thread)
    return (
        turns.list_since(request.channel, datetime.now(UTC) - DM_MEMORY)[-3:] if request.channel.startswith("D") else []
    )


def question_of(
    request: Job, earlier: list[StoredAnswer], visitor: Principal, service: Service, transport: Transport
) -> Question:
    text = request.text
    if request.kind in ("dig", "scan", "csv", "sql"):
        number, _, sql = text.partition("\n")
        turn = AnswerHistory(service).turn(int(number), visitor)
        if request.kind == "scan":
            return replace(again(turn), may_scan=True)
        if request.kind == "csv":
            as_it_ran = turn if is_change_question(turn.question) else replace(turn, request="", trust="")
            return replace(again(as_it_ran), row_cap=service.settings.csv_rows)
        if request.kind == "sql":
            is_edited = sql.split() != turn.sql.split()
            edited = replace(turn, sql=sql, request="", trust="", assumptions=[], question="The SQL as edited")
            return again(edited if is_edited else turn)
        text = turn.question
    own = replace(visitor, audience_scope=visitor.scope)
    earlier = [it for it in earlier if it.user == request.user or AnswerHistory(service).is_open_to(own, it)]
    in_a_thread = request.kind != "fix" and request.thread not in ("", request.ts)
    said = (transport.talk_before(request) if in_a_thread else {}) | {
        it.ts: [ThreadMessage(it.user, it.question), ThreadMessage("askwell", it.text, it.sql, True, request_of(it))]
        for it in earlier
    }
    return Question(
        text,
        request.user,
        history=tuple(it for ts in sorted(said, key=float) for it in said[ts]),
        intent=_INTENTS.get(request.kind),
        overheard=request.kind == "overheard",
        effort="deep" if request.kind == "dig" else service.settings.effort,
    )


def again(turn: StoredAnswer) -> Question:
    stored = SavedQuery(
        turn.sql, request_of(turn), turn.trust, tuple(turn.assumptions), turn.time, is_change_question(turn.question)
    )
    return Question(turn.question, saved_query=stored)
