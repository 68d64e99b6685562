"""The order of the writer's steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from agents.core.answer import Answer, Question, Suggestion
from agents.core.run_context import RunContext
from agents.writer.change_analysis import answer_change_question
from agents.writer.explorer.run import answer_by_exploring
from agents.writer.generated import answer_with_generated_sql, has_unresolved_issues
from agents.writer.governed import Wording, answer_metric_query, ask_to_clarify
from agents.writer.no_llm import answer_without_llm
from agents.writer.verified import answer_with_verified_query
from kg.metric_questions.change_questions import format_change_question, parse_change_question
from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.resolve_values import resolve_filter_values
from kg.metric_questions.to_text import query_to_text
from kg.schema.issues import Issue
from kg.search.definitions import find_conflicting_definitions, format_chosen_meaning
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.text.normalize import NEGATION


@dataclass
class Ladder:
    run: RunContext
    takes_drafts: bool = True
    """A draft knows neither a question's notes nor a wish to dig deeper. What the team vouches for answers even so."""
    obstacle: str = ""
    """Why the semantic model could not answer, if it understood the question."""

    def edit_last(self, question: Question) -> Answer | None:
        """A follow-up that the grammar can apply to the request of the answer just before it."""
        last = question.history[-1].metric_query if question.history else None
        if not last:
            return None
        return self._why(question.text, last) or self._governed(
            question.text, lambda: parse_follow_up(question.text, last, self.run.view, self.run.calendar)
        )

    def without_a_call(self, text: str) -> Answer | None:
        """Steps 1 and 2, for a question that stands on its own."""
        run = self.run
        return (
            answer_with_verified_query(text, run)
            or self._why(text, None)
            or self._governed(text, lambda: parse_question(text, run.view, run.calendar))
        )

    def from_slots(self, text: str, request: MetricQuery, assumptions: list[str]) -> Answer | None:
        """Step 2 for a request that the model filled in, unless it visibly dropped part of the question."""
        filled = request.model_dump_json(exclude_defaults=True)
        if any(number.replace(",", "") not in filled for number in re.findall(r"\d+(?:[.,]\d+)*", text)):
            return None
        if NEGATION.search(text) and "is_not" not in filled and not NEGATION.search(filled.replace("_", " ")):
            return None

        def reading() -> ParsedQuery:
            stored, remarks = resolve_filter_values(request, self.run.view)
            return ParsedQuery(
                stored, (*remarks, *assumptions, "A model chose the metric and filters from your words.")
            )

        answer = self._governed(text, reading)
        return answer if answer and answer.trust != "drafted" else None

    def last_resort(self, question: Question) -> Answer:
        if self.run.llm and (rivals := find_conflicting_definitions(question.text, self.run.view)):
            readings = [
                Suggestion(it.meaning[:60], f"{question.text} {format_chosen_meaning(it)}") for it in rivals[:8]
            ]
            text = f"Teams here mean different things by “{rivals[0].term}”. Which do you mean?"
            return Answer("clarify", text, suggestions=readings, definitions=rivals)
        if not self.run.llm:
            return answer_without_llm(question.text, self.obstacle, self.run)
        may_explore = self.run.view.shares_values
        if question.effort == "deep" and may_explore:
            return answer_by_exploring(question, self.run)
        answer = answer_with_generated_sql(question, self.run)
        if question.effort == "deep":
            answer.issues.append(Issue("note", "not_explored", "I did not dig deeper, as the model may see no rows."))
        digs = question.effort == "auto" and may_explore and has_unresolved_issues(answer)
        return answer_by_exploring(question, self.run, answer) if digs else answer

    def _why(self, text: str, last: MetricQuery | None) -> Answer | None:
        def answer() -> Answer | None:
            why = parse_change_question(text, last, self.run.view, self.run.calendar)
            return answer_change_question(why, self.run) if why else None

        return self._compiled(text, answer, format_change_question)

    def _governed(self, text: str, reader: Callable[[], ParsedQuery | None]) -> Answer | None:
        return self._compiled(
            text, lambda: answer_metric_query(text, it, self.run) if (it := reader()) else None, query_to_text
        )

    def _compiled(self, text: str, answering: Callable[[], Answer | None], word: Wording) -> Answer | None:
        try:
            try:
                answer = answering()
                return None if answer and answer.trust == "drafted" and not self.takes_drafts else answer
            except Ambiguous as ambiguous:
                return ask_to_clarify(text, ambiguous, word, self.run)
        except Unanswerable as error:
            self.obstacle = str(error)
            self.run.trace.append(f"not governed: {error}")
            return None
