"""The conversation layer: what people say or press goes in, Block Kit comes out. It knows no transport."""

import logging
from collections.abc import Mapping

from agents.answer import Answer, Intent, Question, Said
from agents.router import follows_own_answer
from agents.turn import NotForMe
from bot import define
from bot.blocks import answer as answer_blocks
from bot.blocks import definitions, kit
from bot.blocks.kit import Block, Message
from bot.person import Person
from bot.service import Service
from bot.watching import Display, Watches
from kg.asker import Asker
from kg.semantic.request import Request as MetricRequest
from kg.team.inbox import Request
from kg.team.turns import Turn, Turns
from kg.view import View

log = logging.getLogger(__name__)

UNEXPECTED = "Something went wrong on my side. Try again; if it repeats, ask whoever runs askwell to read its log."
_INTENTS: dict[str, Intent] = {"click": "write", "dig": "write", "fix": "fix"}


def notice(text: str) -> Message:
    return kit.messages(text, kit.paragraph(text))[0]


class Conversation:
    def __init__(self, service: Service) -> None:
        self._service, self.turns = service, Turns(service.home.team)
        settings, self.watches = service.settings, Watches()
        self._offers = answer_blocks.Offers(
            *map(bool, (settings.stewards, settings.data_channel, settings.anthropic_api_key))
        )

    def reply(
        self, request: Request, person: Person, earlier: Mapping[str, list[Said]], display: Display
    ) -> list[Message]:
        """The answer to a request; nothing if it was meant for someone else. `earlier` is keyed by `ts`."""
        thread = tuple(said for ts in sorted(earlier, key=float) for said in earlier[ts])
        question = Question(
            request.text,
            person.id,
            thread,
            _INTENTS.get(request.kind),
            request.kind == "overheard",
            "deep" if request.kind == "dig" else self._service.settings.effort,
        )
        try:
            with self.watches.watch(request, display) as watcher:
                answer = self._service.answer(question, self._asker(person, request.channel), watcher)
        except NotForMe:
            return []
        except Exception:
            log.exception("A question failed")
            answer = Answer("failed", UNEXPECTED, question=request.text)
        unrouted = answer.status == "failed" and answer.intent == "other"
        if question.overheard and unrouted and not follows_own_answer(question):
            log.warning("A reply in a thread could not be read, and was left alone: %s", answer.text)
            return []
        heading = (
            f"Read as: {answer.question}" if answer.question != request.text.strip() and not answer.request else ""
        )
        if request.kind in ("click", "dig"):
            heading = f"{person.name} asked: {answer.question}"
        return answer_blocks.render(
            answer, self._record(request, person, answer), heading if answer.intent != "fix" else "", self._offers
        )

    def explain(self, turn: int, channel: str) -> list[Message]:
        found = self.turns.get(turn, channel)
        if not found:
            return [notice("I no longer have that answer. Ask the question again.")]
        lines = kit.bullets("How I got this", found.explanation.splitlines())
        return kit.messages("How I got this", [*lines, *kit.small_print(found.question)])

    def define(self, text: str, person: Person, channel: str) -> Message:
        term, meaning = define.parse(text)
        view, (verb, _, rest) = self._view(person, channel), term.partition(" ")
        try:
            if meaning is not None:
                return definitions.render(
                    define.teach(term, meaning, person.name, person.id, view, person.is_steward), term
                )
            shown, verb = define.show(term, view), verb.lower()
            if shown.found or not rest or verb not in ("remove", "lock", "unlock"):
                return definitions.render(shown, term)
            if verb == "remove":
                return self.undefine(rest, person, channel)
            return definitions.render(define.lock(rest, verb == "lock", view, person.is_steward), rest)
        except define.BadInput as error:
            typed = kit.code(text)  # Slack has cleared the message box.
            return kit.messages(str(error), [*kit.paragraph(f"{error} You typed:"), *typed])[0]

    def undefine(self, term: str, person: Person, channel: str) -> Message:
        return definitions.render(
            define.remove(term, person.name, person.id, self._view(person, channel), person.is_steward), term
        )

    def definition_form(self, person: Person, channel: str, term: str = "") -> Block:
        entry = define.show(term, self._view(person, channel)).in_force if term else None
        return definitions.form(term, entry.meaning if entry else "", channel)

    def submit_definition(self, term: str, meaning: str, person: Person, channel: str) -> Block:
        """The view that replaces the form. Raises `BadInput`."""
        return definitions.saved(
            define.teach(term, meaning, person.name, person.id, self._view(person, channel), person.is_steward)
        )

    def _asker(self, person: Person, channel: str) -> Asker:
        """A DM is no team's channel."""
        return self._service.asker(person.login, "" if channel.startswith("D") else channel)

    def _view(self, person: Person, channel: str) -> View:
        return self._service.view(self._asker(person, channel))

    def _record(self, request: Request, person: Person, answer: Answer) -> int:
        text = "\n".join([answer.text, *answer.assumptions, *(table.name for table in answer.found)])
        if answer.status == "clarify":
            text = "\n".join([text, *(reading.question for reading in answer.suggestions)])
        place = (request.channel, request.thread, request.ts, request.user)
        outcome = (answer.status, text, answer.sql or "", answer.explanation, "\n".join(answer.trace))
        return self.turns.add(
            Turn(
                *place,
                answer.question,
                *outcome,
                answer.request.model_dump_json() if answer.request else "",
                person.login,
            )
        )


def as_said(turns: list[Turn]) -> dict[str, list[Said]]:
    """Stored turns as earlier messages: each question as it was understood, then its answer."""
    said = {}
    for turn in turns:
        request = MetricRequest.model_validate_json(turn.request) if turn.request else None
        said[turn.ts] = [Said(turn.user, turn.question), Said("askwell", turn.text, turn.sql, True, request)]
    return said
