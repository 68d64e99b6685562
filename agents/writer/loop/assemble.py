"""Makes an answer of the writer's reply and the queries that it names."""

from dataclasses import dataclass, replace
from functools import cached_property

from agents.core.answer import Answer, QueryResult, Section
from agents.core.run_context import RunContext
from agents.results.number_check import Evidence, mask_unsourced_numbers
from agents.writer.loop.doubts import add_doubt
from agents.writer.loop.reply import SectionReply, WriterReply
from agents.writer.loop.tools import Attempt, WriterTools
from agents.writer.sql_reply import MAX_FOLLOW_UPS, list_applied_definitions, to_suggestions
from kg.schema.issues import Issue
from kg.store.glossary import Definition

MAX_SECTIONS = 5
CHOSEN_BY_MODEL = "A model chose the metric and filters from your words."
_GUESSES_AT_INTENT = (
    "ignored_value",
    "ignored_period",
    "id_for_name",
    "idle_join",
    "whole_share",
    "no_join_condition",
    "mixed_and_or",
    "integer_division",
    "cut_tie",
)
"""Warnings of what a query may well mean to do. One that the writer has answered is shown only as a note."""

Part = tuple[SectionReply, Attempt]


@dataclass(frozen=True)
class Assembly:
    """One reply of the writer's whose outcome is an answer."""

    question: str
    reply: WriterReply
    tools: WriterTools
    run: RunContext
    seen: str
    """All that the model was shown. A doubt or an assumption may cite a probe, which the summary may not."""

    @cached_property
    def parts(self) -> list[Part]:
        """The reply's sections with their queries. There are none if the first names no query."""
        attempts = self.tools.attempts
        named = {section.query: section for section in self.reply.sections if section.query in attempts}
        if not named or self.reply.sections[0].query not in named:
            return []
        return [(section, attempts[number]) for number, section in named.items()][:MAX_SECTIONS]

    @cached_property
    def _evidence(self) -> Evidence:
        evidence = Evidence(self.question, self.run.calendar.now.date())
        evidence.add_dates(self.seen)
        for _, attempt in self.parts:
            if attempt.query.result:
                evidence.add(attempt.query.result, attempt.shown)
            if attempt.query.sql:
                evidence.add_thresholds(self.run.view.warehouse.parse(attempt.query.sql))
        return evidence

    def list_faults(self) -> list[str]:
        """List what the model should mend before its reply is shown."""
        sections = self.reply.sections
        faults = [
            f"There is no query {section.query}." for section in sections if section.query not in self.tools.attempts
        ]
        if not sections:
            faults.append("An answer needs a section, with a query that you have run.")
        if len(sections) > MAX_SECTIONS:
            faults.append(f"An answer has at most {MAX_SECTIONS} sections.")
        faults += [
            f"Query {section.query} has no result." for section, attempt in self.parts[1:] if not attempt.query.result
        ]
        prose = "\n".join([self.reply.text, *(section.finding for section in sections if len(sections) > 1)])
        if self._has_seen_results and (numbers := self._evidence.find_unsourced(prose)):
            faults.append(f"No section's result holds these numbers, or not for the rows named: {'; '.join(numbers)}.")
        faults += [
            f"No query or result holds a number in this remark: {remark}"
            for remark in [*self.reply.assumptions, self.reply.doubt.point if self.reply.doubt else ""]
            if self._check_remark(remark) != remark
        ]
        return faults

    def build(self) -> Answer:
        """Return the answer. Whatever is still at fault is left out of it."""
        (first_reply, first), *others = self.parts
        if first.is_over_limit and self.run.may_scan:
            first = replace(first, answer=first.run_again(self.run))
        answer = self._build_from_results(first_reply, first, others) if first.query.result else first.answer
        answer.queries[0].assumptions += map(self._check_remark, self.reply.assumptions)
        if (doubt := self.reply.doubt) and doubt.point.strip():
            other = self.tools.attempts.get(doubt.other_query) if doubt.other_query != first_reply.query else None
            checked = doubt.model_copy(update={"point": self._check_remark(doubt.point)})
            add_doubt(answer, checked, other.answer if other else None)
        return answer

    def _build_from_results(self, first_reply: SectionReply, first: Attempt, others: list[Part]) -> Answer:
        parts = [(first_reply, first), *(part for part in others if part[1].query.result)]

        is_whole = len(parts) == len({section.query for section in self.reply.sections})
        summary = self._check_prose(self.reply.text if is_whole else "", first)  # It may cite a missing section.
        if len(parts) == 1:
            query = self._describe_query(first_reply, first)
            if query.metric_query and query.subject not in summary:
                query.assumptions.insert(0, f"Computed as: {query.subject}.")
            sections = [Section(summary, query)]
        else:
            sections = [self._build_section(*part) for part in parts]
        answer = Answer("answered", summary, sections=sections)
        answer.general_issues = [issue for _, attempt in parts for issue in attempt.answer.general_issues]
        if len(parts) == 1:
            answer.verified_question = first.answer.verified_question
            answer.asked_query = first.answer.asked_query
        answer.definitions = self._list_definitions([attempt for _, attempt in parts])
        answer.suggestions = to_suggestions(self.reply.suggestions[:MAX_FOLLOW_UPS])
        return answer

    @property
    def _has_seen_results(self) -> bool:
        return self.run.view.shares_values and bool(self.parts and self.parts[0][1].query.result)

    def _check_prose(self, prose: str, attempt: Attempt) -> str:
        """Return the model's words on a result, or the template's where they cannot stand."""
        plain = attempt.answer.summary
        if not self._has_seen_results:
            return plain
        text = self._evidence.mend(prose, plain)
        result = attempt.query.result
        if result and result.truncated and plain not in text and not attempt.query.metric_query:
            return f"{text} {plain}"
        return text

    def _check_remark(self, remark: str) -> str:
        queries = [attempt.query.sql or "" for attempt in self.tools.attempts.values()]
        return mask_unsourced_numbers(remark, "\n".join([self.seen, *queries]))

    def _build_section(self, section: SectionReply, attempt: Attempt) -> Section:
        query = self._describe_query(section, attempt)
        finding = self._check_prose(section.finding, attempt)
        has_title = not query.subject or query.subject in finding
        return Section(finding if has_title else f"{query.subject}\n{finding}", query)

    def _describe_query(self, section: SectionReply, attempt: Attempt) -> QueryResult:
        query = replace(attempt.query, issues=[self._apply_answer(issue) for issue in attempt.query.issues])
        if query.metric_query:  # Its title and explanation come from the semantic model, as its label says.
            return replace(query, assumptions=[*query.assumptions, CHOSEN_BY_MODEL])
        if query.trust == "verified":
            query.assumptions = [f"Computed as: {attempt.answer.question}.", *query.assumptions, CHOSEN_BY_MODEL]
        return replace(query, subject=section.title.strip().rstrip("."), explanation=section.explanation)

    def _apply_answer(self, issue: Issue) -> Issue:
        why = next((answered.why for answered in self.reply.answered_warnings if answered.code == issue.code), None)
        if not why or issue.code not in _GUESSES_AT_INTENT:
            return issue
        return Issue("note", issue.code, f"{issue.message} {why}")

    def _list_definitions(self, attempts: list[Attempt]) -> list[Definition]:
        of_metrics = [definition for attempt in attempts for definition in attempt.answer.definitions]
        written = [attempt.query.sql for attempt in attempts if attempt.query.sql and not attempt.query.metric_query]
        cited = self.reply.definitions_used
        applied = list_applied_definitions(self.question, written, cited, self.tools.definitions, self.run.view)
        return list({(entry.term, entry.meaning): entry for entry in [*of_metrics, *applied]}.values())
