"""One request, from its asker and thread to the posts that answer it."""

import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from agents.answer import Answer, Intent, Question, Said, Stored
from agents.router import follows_own_answer
from agents.turn import NotForMe
from bot.access import Visitor
from bot.blocks import answer as answer_blocks
from bot.service import Service
from bot.talk.notices import explain, notice
from bot.talk.past import Past
from bot.talk.transport import Post, Transport
from bot.talk.watching import Watches
from kg.semantic.request import Request as MetricRequest
from kg.team.inbox import Request
from kg.team.turns import Turn, Turns

log = logging.getLogger(__name__)

DM_MEMORY = timedelta(minutes=30)
"""In a DM people follow up outside the thread, so a new message is read with the answers this recent."""
_INTENTS: dict[str, Intent] = {"click": "write", "dig": "write", "fix": "fix"}
_SENT_ASIDE = {
    False: "That may rest on data that is not open to this channel, so I sent you the reply as a direct message.",
    True: "People outside this workspace can read this channel, so I sent you the reply as a direct message.",
}


class Conversation:
    def __init__(self, service: Service, transport: Transport) -> None:
        self._service, self._transport, self._turns = service, transport, Turns(service.team)
        self.watches, settings = Watches(), service.settings
        self._offers = answer_blocks.Offers(
            verify=bool(settings.stewards),
            ask_the_team=bool(settings.data_channel),
            dig=settings.has_model and settings.share_values,
        )

    def reply(self, request: Request) -> list[Post]:
        """Nothing if it was meant for someone else. Raises `NotAllowed` or `Undelivered`."""
        visitor = self._transport.identify(request.user, request.channel, not request.response_url, request.shared)
        question = self._question(request, visitor)
        try:
            with self.watches.watch(request, self._transport.display(request)) as watcher:
                answer = self._service.answer(question, visitor, watcher)
        except NotForMe:
            return []
        except Exception as error:
            answer = Answer("failed", explain(error), question=question.text)
        unrouted = answer.intent == "other" and (answer.status == "failed" or answer.interrupted)
        if question.overheard and unrouted and not follows_own_answer(question):
            log.warning("A reply in a thread could not be read, and was left alone: %s", answer.text)
            return []
        if not answer.private:
            return self._posts(request, visitor, answer, self._heading(request, visitor, answer))
        aside = replace(request, channel=self._transport.direct_channel(request.user), thread="")
        posts = self._posts(aside, visitor, answer, f"You asked in a channel: {answer.question}")
        return [*posts, Post(request.channel, request.thread, notice(_SENT_ASIDE[bool(request.shared)]))]

    def _question(self, request: Request, visitor: Visitor) -> Question:
        turn = Past(self._service).turn(int(request.text), visitor) if request.kind in ("dig", "scan") else None
        if turn and request.kind == "scan":
            stored = Stored(turn.sql, _request_of(turn), turn.trust, tuple(turn.assumptions), turn.time)
            return Question(turn.question, request.user, stored=stored, may_scan=True)
        said = self._earlier(request)
        return Question(
            turn.question if turn else request.text,
            request.user,
            earlier=tuple(it for ts in sorted(said, key=float) for it in said[ts]),
            intent=_INTENTS.get(request.kind),
            overheard=request.kind == "overheard",
            effort="deep" if request.kind == "dig" else self._service.settings.effort,
        )

    def _earlier(self, request: Request) -> dict[str, list[Said]]:
        """By `ts`: people's messages from the chat, and the bot's turns from the store, which has their SQL."""
        if request.kind == "fix":
            return {}
        if request.thread != request.ts:
            return self._transport.talk_before(request) | _as_said(
                self._turns.in_thread(request.channel, request.thread)
            )
        since = (datetime.now(UTC) - DM_MEMORY).isoformat()
        return _as_said(self._turns.since(request.channel, since)[-3:]) if request.channel.startswith("D") else {}

    def _heading(self, request: Request, visitor: Visitor, answer: Answer) -> str:
        if request.kind in ("click", "dig", "scan"):
            return f"{visitor.person.name} asked: {answer.question}"
        is_rewritten = answer.question != request.text.strip() and not answer.request and answer.intent != "fix"
        return f"Read as: {answer.question}" if is_rewritten else ""

    def _posts(self, request: Request, visitor: Visitor, answer: Answer, heading: str) -> list[Post]:
        turn = self._turns.add(_as_turn(request, visitor, answer))
        messages = answer_blocks.render(answer, turn, heading, self._offers)
        opens = 0 if request.thread else turn
        return [Post(request.channel, request.thread or None, it, 0 if at else opens) for at, it in enumerate(messages)]


def _as_turn(request: Request, visitor: Visitor, answer: Answer) -> Turn:
    readings = [it.question for it in answer.suggestions] if answer.status == "clarify" else []
    return Turn(
        request.channel,
        request.thread,
        request.ts,
        request.user,
        question=answer.question,
        status=answer.status,
        text="\n".join([answer.text, *answer.assumptions, *(table.name for table in answer.found), *readings]),
        sql=answer.sql or "",
        explanation=answer.explanation,
        trace="\n".join(answer.trace),
        request=answer.request.model_dump_json() if answer.request else "",
        login=visitor.person.login,
        trust=answer.trust or "",
        tables=answer.tables,
        assumptions=answer.assumptions,
    )


def _as_said(turns: list[Turn]) -> dict[str, list[Said]]:
    """Each question as it was understood, then its answer."""
    return {
        it.ts: [Said(it.user, it.question), Said("askwell", it.text, it.sql, True, _request_of(it))] for it in turns
    }


def _request_of(turn: Turn) -> MetricRequest | None:
    return MetricRequest.model_validate_json(turn.request) if turn.request else None
