"""Step 1: answers with the query that a steward verified for this question. No model is called."""

from dataclasses import replace

from sqlglot import exp

from agents.core.answer import Answer, Suggestion
from agents.core.question import SavedQuery
from agents.core.run_context import RunContext
from agents.results.formatting import is_multiplied_by_100
from agents.tools.execute import answer_over_limit, validate_and_run
from agents.writer.governed import answer_metric_query
from agents.writer.result_units import add_metric_units
from agents.writer.same_figures import holds_figures
from agents.writer.saved_sections import find_definitions_since, run_analysis
from agents.writer.written_summary import answer_with_written_query
from kg.metric_questions.parser import ParsedQuery
from kg.schema.issues import Issue
from kg.search.verified import find_related_questions
from kg.semantic.columns import OutputColumn
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable, WarehouseDiffers
from kg.semantic.units import PERCENT, SHARE
from kg.sql_checks.explain import explain_query
from kg.store.queries import Pairs, PastQuery
from kg.taught.corrections import digest_metrics
from kg.taught.matching import Match, SetAside
from kg.taught.meanings import find_new_terms
from kg.taught.warnings import warn_of_dispute, warn_of_newer_definition
from kg.view import View


def answer_with_match(question: str, match: Match, run: RunContext) -> Answer:
    """Answer with a verified query. Raises `SetAside` if it does not fit, or if the model should write a new one."""
    verified = match.query
    saved = SavedQuery(verified.list_sections(), verified.time, meanings=verified.meanings)
    if run.llm and (newer := find_definitions_since(saved, question, run.view)):
        raise SetAside(f"The verified query is older than the definition of “{newer[0].term}”, so it was not used.")
    answer = run_verified_query(question, match, run)
    has_run = any(issue.code == "timeout" for issue in answer.issues) or answer.status != "failed"
    if run.llm and not has_run:
        raise SetAside("The verified query for this question no longer runs, so it was not used.")
    if answer.result:
        answer.general_issues += warn_of_dispute(match.entry, run.view)
        answer.general_issues += _warn_of_changed_metric(match, answer, run)
    answer.suggestions = answer.suggestions or suggest_related_questions(match.entry.plain_question, run.view)
    return answer


def run_verified_query(question: str, match: Match, run: RunContext) -> Answer:
    """Run every section of a verified query, and label the result. Raises `SetAside` for an unfit metric query."""
    verified = match.query
    run = replace(run, llm=None)
    if verified.sections:
        answer = run_analysis(question, SavedQuery(verified.sections, verified.time, meanings=verified.meanings), run)
    elif metric_query := verified.metric_query:  # It is compiled anew, so that "last month" moves on.
        try:
            answer = answer_metric_query("", ParsedQuery(metric_query), run, written_at=verified.time)
        except WarehouseDiffers as refusal:  # No other query may take its place.
            return Answer("declined", str(refusal), question=question)
        except Unanswerable as error:
            raise SetAside(f"The verified query for this question was not used. {error}") from error
    else:
        answer = _run_sql(question, verified, run)
    if answer.status in ("answered", "clarify") or (verified.sections and answer.query):
        answer.question = question
        answer.verified_question = match.entry.question
        for query in answer.queries:
            query.trust = "verified"
            query.verified_by = verified.verified_by
            query.written_at = verified.time
        answer.queries[0].assumptions[:0] = match.remarks
    return answer


def suggest_related_questions(question: str, view: View) -> list[Suggestion]:
    """Return the verified questions that are most like this one."""
    return [Suggestion(related, related) for related in find_related_questions(question, view)]


def find_metric_units(metric_query: MetricQuery, run: RunContext) -> Pairs:
    """Return the units of a metric query's columns, which SQL that corrects it keeps."""
    try:
        compiled = compile_query(metric_query, run.view.semantic_model, run.calendar)
    except Unanswerable:
        return ()
    columns = add_metric_units(compiled.columns, metric_query, compiled, run.view)
    return tuple((column.name.lower(), column.unit) for column in columns if column.unit)


def _warn_of_changed_metric(match: Match, answer: Answer, run: RunContext) -> list[Issue]:
    """Warn if SQL stands in for a metric that has changed since it was verified, and that now gives other figures."""
    entry = match.entry
    replaced = match.query.replaced_query
    if not replaced or entry.request or entry.sections or entry.time > run.view.sources.last_model_import_time():
        return []
    if (
        entry.replaced_metrics == digest_metrics(replaced, run.view)
        or holds_figures(answer.result, replaced, run) is not False
    ):
        return []
    text = (
        f"The semantic model has changed since this query was verified, and {', '.join(replaced.metrics)} now gives "
        "another figure. Ask a steward to verify it again or take it back."
    )
    return [Issue("warning", "newer_metric", text)]


def _run_sql(question: str, verified: PastQuery, run: RunContext) -> Answer:
    execution = validate_and_run(verified.sql, run)
    query = execution.to_query_result()
    if execution.is_over_limit:
        return answer_over_limit(execution, query)
    if not execution.result:
        text = "The verified query for this question does not run. Ask the data team to update it."
        return Answer.from_query("failed", text, query)
    tree = run.view.warehouse.parse(verified.sql)
    query.columns = [_keep_unit(column, verified.units, tree) for column in query.columns]
    query.explanation = explain_query(tree, run.view)
    query.issues += map(warn_of_newer_definition, find_new_terms(question, verified.meanings, verified.time, run.view))
    return answer_with_written_query(query, run)


def _keep_unit(column: OutputColumn, units: Pairs, tree: exp.Expr) -> OutputColumn:
    """Give a column the unit of the metric that it corrects. Only the SQL can tell a percentage's scale."""
    unit = dict(units).get(column.name.lower(), "")
    if unit in (SHARE, PERCENT) and is_multiplied_by_100(column.name, tree):
        unit = PERCENT
    elif unit == PERCENT:
        unit = ""
    return replace(column, unit=unit or column.unit)
