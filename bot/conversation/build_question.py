"""A request as the agents' question: with its thread, or with the stored query that it runs again."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from agents.core.answer import Intent, Question, Said, Stored
from bot.app.access import Visitor
from bot.app.service import Service
from bot.conversation.answer_history import Past, request_of
from bot.conversation.transport import Transport
from bot.store.answers import Turn, Turns
from bot.store.jobs import Request
from kg.metric_questions.change_questions import asks_why

DM_MEMORY = timedelta(minutes=30)
"""In a DM people follow up outside the thread, so a new message is read with the answers this recent."""
_INTENTS: dict[str, Intent] = {"click": "write", "dig": "write", "fix": "fix"}


def earlier_turns(request: Request, service: Service) -> list[Turn]:
    turns = Turns(service.team)
    if request.kind == "fix" or not request.thread:
        return []
    if request.thread != request.ts:
        return turns.in_thread(request.channel, request.thread)
    return turns.since(request.channel, datetime.now(UTC) - DM_MEMORY)[-3:] if request.channel.startswith("D") else []


def question_of(
    request: Request, earlier: list[Turn], visitor: Visitor, service: Service, transport: Transport
) -> Question:
    text = request.text
    if request.kind in ("dig", "scan", "csv", "sql"):
        number, _, sql = text.partition("\n")
        turn = Past(service).turn(int(number), visitor)
        if request.kind == "scan":
            return replace(again(turn), may_scan=True)
        if request.kind == "csv":
            as_it_ran = turn if asks_why(turn.question) else replace(turn, request="", trust="")
            return replace(again(as_it_ran), row_cap=service.settings.csv_rows)
        if request.kind == "sql":
            is_edited = sql.split() != turn.sql.split()
            edited = replace(turn, sql=sql, request="", trust="", assumptions=[], question="The SQL as edited")
            return again(edited if is_edited else turn)
        text = turn.question
    own = replace(visitor, audience=visitor.own)
    earlier = [it for it in earlier if it.user == request.user or Past(service).is_open_to(own, it)]
    in_a_thread = request.kind != "fix" and request.thread not in ("", request.ts)
    said = (transport.talk_before(request) if in_a_thread else {}) | {
        it.ts: [Said(it.user, it.question), Said("askwell", it.text, it.sql, True, request_of(it))] for it in earlier
    }
    return Question(
        text,
        request.user,
        earlier=tuple(it for ts in sorted(said, key=float) for it in said[ts]),
        intent=_INTENTS.get(request.kind),
        overheard=request.kind == "overheard",
        effort="deep" if request.kind == "dig" else service.settings.effort,
    )


def again(turn: Turn) -> Question:
    stored = Stored(turn.sql, request_of(turn), turn.trust, tuple(turn.assumptions), turn.time)
    return Question(turn.question, stored=stored)
