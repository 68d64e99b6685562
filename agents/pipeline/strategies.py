"""The order of the writer's steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from agents.core.answer import Answer, Question, Suggestion
from agents.core.run_context import Run
from agents.writer.change_analysis import answer_why
from agents.writer.explorer.run import answer_explored
from agents.writer.generated import answer_generated, ends_in_doubt
from agents.writer.governed import Wording, answer_request, ask_which
from agents.writer.no_llm import without_model
from agents.writer.verified import answer_verified
from kg.metric_questions.change_questions import as_why, read_why
from kg.metric_questions.parser import Reading, read, read_follow_up
from kg.metric_questions.resolve_values import grounded
from kg.metric_questions.to_text import in_words
from kg.schema.issues import Issue
from kg.search.definitions import as_chosen, rival_meanings
from kg.semantic.query import Ambiguous, Request, Unanswerable
from kg.text.normalize import NEGATION


@dataclass
class Ladder:
    run: Run
    takes_drafts: bool = True
    """A draft knows neither a question's notes nor a wish to dig deeper. What the team vouches for answers even so."""
    obstacle: str = ""
    """Why the semantic model could not answer, if it understood the question."""

    def edit_last(self, question: Question) -> Answer | None:
        """A follow-up that the grammar can apply to the request of the answer just before it."""
        last = question.earlier[-1].request if question.earlier else None
        if not last:
            return None
        return self._why(question.text, last) or self._governed(
            question.text, lambda: read_follow_up(question.text, last, self.run.view, self.run.calendar)
        )

    def without_a_call(self, text: str) -> Answer | None:
        """Steps 1 and 2, for a question that stands on its own."""
        run = self.run
        return (
            answer_verified(text, run)
            or self._why(text, None)
            or self._governed(text, lambda: read(text, run.view, run.calendar))
        )

    def from_slots(self, text: str, request: Request, assumptions: list[str]) -> Answer | None:
        """Step 2 for a request that the model filled in, unless it visibly dropped part of the question."""
        filled = request.model_dump_json(exclude_defaults=True)
        if any(number.replace(",", "") not in filled for number in re.findall(r"\d+(?:[.,]\d+)*", text)):
            return None
        if NEGATION.search(text) and "is_not" not in filled and not NEGATION.search(filled.replace("_", " ")):
            return None

        def reading() -> Reading:
            stored, remarks = grounded(request, self.run.view)
            return Reading(stored, (*remarks, *assumptions, "A model chose the metric and filters from your words."))

        answer = self._governed(text, reading)
        return answer if answer and answer.trust != "drafted" else None

    def last_resort(self, question: Question) -> Answer:
        if self.run.model and (rivals := rival_meanings(question.text, self.run.view)):
            readings = [Suggestion(it.meaning[:60], f"{question.text} {as_chosen(it)}") for it in rivals[:8]]
            text = f"Teams here mean different things by “{rivals[0].term}”. Which do you mean?"
            return Answer("clarify", text, suggestions=readings, definitions=rivals)
        if not self.run.model:
            return without_model(question.text, self.obstacle, self.run)
        may_explore = self.run.view.shares_values
        if question.effort == "deep" and may_explore:
            return answer_explored(question, self.run)
        answer = answer_generated(question, self.run)
        if question.effort == "deep":
            answer.issues.append(Issue("note", "not_explored", "I did not dig deeper, as the model may see no rows."))
        digs = question.effort == "auto" and may_explore and ends_in_doubt(answer)
        return answer_explored(question, self.run, answer) if digs else answer

    def _why(self, text: str, last: Request | None) -> Answer | None:
        def answer() -> Answer | None:
            why = read_why(text, last, self.run.view, self.run.calendar)
            return answer_why(why, self.run) if why else None

        return self._compiled(text, answer, as_why)

    def _governed(self, text: str, reader: Callable[[], Reading | None]) -> Answer | None:
        return self._compiled(text, lambda: answer_request(text, it, self.run) if (it := reader()) else None, in_words)

    def _compiled(self, text: str, answering: Callable[[], Answer | None], word: Wording) -> Answer | None:
        try:
            try:
                answer = answering()
                return None if answer and answer.trust == "drafted" and not self.takes_drafts else answer
            except Ambiguous as ambiguous:
                return ask_which(text, ambiguous, word, self.run)
        except Unanswerable as error:
            self.obstacle = str(error)
            self.run.trace.append(f"not governed: {error}")
            return None
