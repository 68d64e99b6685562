"""Finds the metric query that a follow-up may edit, and what the edit inherits."""

from agents.core.answer import DOUBT, Answer
from agents.core.question import ThreadMessage
from agents.core.run_context import RunContext
from agents.tools.execute import validate_and_run
from agents.writer.same_figures import holds_figures
from kg.schema.issues import Issue
from kg.semantic.query import MetricQuery
from kg.taught.matching import VerifiedQueries

_INHERITED_DOUBT = "This builds on an answer that left a point open: "


def read_metric_query(answer: ThreadMessage, run: RunContext) -> MetricQuery | None:
    """Return an answer's metric query. For verified SQL it is only a reading of the question, to be confirmed."""
    return answer.metric_query or VerifiedQueries(run.view, run.calendar).read_question(answer.verified_question)


def carry_over(earlier: ThreadMessage, previous: MetricQuery, edited: Answer) -> None:
    """Say which section of an analysis was edited, and repeat a doubt while the answer is about the same metric."""
    query = edited.query
    if not query or not query.metric_query:
        return
    if earlier.later_sections:
        query.assumptions.append("This changes the first section of the analysis, and leaves out the others.")
    if earlier.doubt and not set(previous.metrics).isdisjoint(query.metric_query.metrics):
        point = earlier.doubt.removeprefix(_INHERITED_DOUBT)
        edited.general_issues.append(Issue("warning", DOUBT, f"{_INHERITED_DOUBT}{point}"))


def gives_same_figures(metric_query: MetricQuery, sql: str, run: RunContext) -> bool:
    """Run a metric query and some SQL, and return whether the SQL's rows hold all of the query's figures."""
    return bool(holds_figures(validate_and_run(sql, run).result, metric_query, run))
