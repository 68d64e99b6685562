"""The one way from a metric query to an answer, for the grammar, buttons, schedules and the model's tool."""

from dataclasses import replace

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.writer.governed import answer_metric_query
from agents.writer.verified import answer_with_match
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.taught.matching import SetAside, VerifiedQueries
from kg.taught.term_uses import apply_current_meanings, has_changed_terms
from kg.taught.warnings import warn_of_set_aside


def resolve_metric_query(question: str, parsed: ParsedQuery, run: RunContext, *, as_section: bool = False) -> Answer:
    """Answer with the query that was verified for a metric query or, if there is none, from the semantic model.

    With `as_section`, a verified analysis is passed over. Raises `Ambiguous` or `Unanswerable`.
    """
    parsed = update_terms(parsed, run)
    notices = []
    try:
        match = VerifiedQueries(run.view, run.calendar).find("", parsed.metric_query) if parsed.is_certain else None
        if match and not (as_section and match.query.sections):
            wording = query_to_text(parsed.metric_query, run.view.semantic_model)
            answer = answer_with_match(wording, replace(match, remarks=parsed.remarks), run)
            answer.asked_query = parsed.metric_query
            return answer
    except SetAside as reason:
        notices.append(warn_of_set_aside(reason))
    answer = answer_metric_query(question, parsed, run)
    answer.general_issues += notices
    return answer


def update_terms(parsed: ParsedQuery, run: RunContext) -> ParsedQuery:
    """Return a query with today's meaning of the terms that it was read with. Raises `TermChanged`."""
    if not has_changed_terms(parsed.metric_query, run.view):
        return parsed
    metric_query = apply_current_meanings(parsed.metric_query, run.view, run.calendar)
    terms = [term for use in metric_query.term_uses for term in use.terms]
    return replace(parsed, metric_query=metric_query, terms=tuple(dict.fromkeys(terms)))
