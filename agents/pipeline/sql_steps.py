"""Steps 3 and 4: the model writes the queries. Also what is said where it cannot."""

from contextlib import suppress

from agents.core.answer import Answer, Suggestion
from agents.pipeline.state import Pass, QuestionState
from agents.results.compare import results_agree
from agents.writer.explorer.run import answer_by_exploring
from agents.writer.loop.run import answer_with_tool_loop
from agents.writer.no_llm import answer_without_llm
from agents.writer.quick import answer_quickly
from agents.writer.rerun import rerun_saved_query
from kg.metric_questions.omitted_metrics import explain_omitted_metric
from kg.schema.issues import Issue
from kg.search.definitions import find_conflicting_definitions, format_chosen_meaning
from kg.semantic.query import Unanswerable

MAX_MEANINGS = 8
MAX_LABEL_CHARACTERS = 60


def decline_without_llm(state: QuestionState) -> Answer | Pass:
    """Say what is missing when no model is set up."""
    if state.run.llm:
        return Pass()
    return answer_without_llm(state.question, state.pass_reason, state.run)


def clarify_conflicting_terms(state: QuestionState) -> Answer | Pass:
    """Ask which meaning is wanted, where teams define a term of the question differently."""
    text = state.question.text
    definitions = find_conflicting_definitions(text, state.run.view)
    if not definitions:
        return Pass()
    suggestions = [
        Suggestion(definition.meaning[:MAX_LABEL_CHARACTERS], f"{text} {format_chosen_meaning(definition)}")
        for definition in definitions[:MAX_MEANINGS]
    ]
    summary = f"Teams here mean different things by “{definitions[0].term}”. Which do you mean?"
    return Answer("clarify", summary, suggestions=suggestions, definitions=definitions)


def explore_if_asked(state: QuestionState) -> Answer | Pass:
    """Explore the data from the start, for "Dig deeper" and `--effort deep`."""
    if state.question.effort == "deep" and state.run.view.shares_values:
        answer = answer_by_exploring(state.question, state.run)
        return _warn_of_omitted_metric(_keep_doubt(answer, state), state)
    return Pass()


def write_quickly(state: QuestionState) -> Answer | Pass:
    """Have the model write one query without seeing its result, for `--effort quick`."""
    if state.question.effort == "quick":
        return _warn_of_omitted_metric(answer_quickly(state.question, state.run), state)
    return Pass()


def write_with_tools(state: QuestionState) -> Answer:
    """Have the model run queries and word the answer, and explore the data if that could settle what is left open."""
    question = state.question
    answer, needs_exploring = answer_with_tool_loop(question, state.run)
    if question.effort == "deep":
        text = "I did not dig deeper, because the model is not allowed to see rows."
        answer.general_issues.append(Issue("note", "not_explored", text))
    if needs_exploring and state.run.view.shares_values:
        answer = answer_by_exploring(question, state.run, first_try=answer)
    return _warn_of_omitted_metric(answer, state)


def _keep_doubt(answer: Answer, state: QuestionState) -> Answer:
    """Repeat the earlier answer's doubt if exploring came to the same figures, and so made the same choice."""
    doubted = state.question.doubted
    if not doubted or not answer.result or answer.doubt:
        return answer
    with suppress(Unanswerable):
        earlier = rerun_saved_query(state.question.text, doubted, state.run)
        if earlier.doubt and earlier.result and results_agree(earlier.result, answer.result):
            answer.general_issues.append(earlier.doubt)
    return answer


def _warn_of_omitted_metric(answer: Answer, state: QuestionState) -> Answer:
    if answer.result and (explanation := explain_omitted_metric(state.question.text, state.run.view)):
        answer.general_issues.append(Issue("warning", "omitted_metric", f"{explanation} This answer may differ."))
    return answer
