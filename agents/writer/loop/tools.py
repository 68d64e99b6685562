"""The writer's tools. Each query that they run gets a number, by which the reply makes it a section."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.llm.tool import Tool
from agents.subtasks.researcher import research_invented_names
from agents.subtasks.summarizer import summarize_from_template
from agents.tools.condense import condense_result
from agents.tools.execute import OVER_LIMIT_CODES, Execution, answer_over_limit, validate_and_run
from agents.tools.metric_tools import MetricTools
from agents.tools.prompt_context import VALUES_WITHHELD, format_definitions, format_issues, format_schema
from agents.tools.schema_tools import SchemaTools, join_lines
from agents.writer.change_analysis import answer_change_question
from agents.writer.metric_answer import resolve_metric_query
from data.errors import QueryError
from kg.metric_questions.change_questions import ChangeQuestion
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.resolve_values import resolve_filter_values
from kg.search.definitions import find_query_notes, find_table_notes
from kg.semantic.compiler import compile_query
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.sql_checks.validate import UNKNOWN_NAME_CODES
from kg.store.glossary import Definition

MAX_QUERIES = 20
MAX_OVER_LIMIT = 2
"""After this many queries that were too slow or too large, another would only load the warehouse more."""
MAX_RESEARCHES = 2
MAX_ROWS_SHOWN = 60


@dataclass(frozen=True)
class Attempt:
    """A valid query of the writer's."""

    answer: Answer
    """What the query alone would answer, in words that no model wrote. It has no result if it hit a limit."""
    shown: str
    """Its figures as the model saw them."""
    run_again: Callable[[RunContext], Answer]

    @property
    def query(self) -> QueryResult:
        assert self.answer.query
        return self.answer.query

    @property
    def is_over_limit(self) -> bool:
        return any(issue.code in OVER_LIMIT_CODES for issue in self.answer.issues)


class WriterTools:
    """The tools of one question's loop. The tool methods' names, parameters and docstrings are what the LLM reads."""

    def __init__(self, question: str, run: RunContext, definitions: list[Definition]) -> None:
        self._question = question
        self._run = run
        self._view = run.view
        self._queries = 0
        self._researches = 0
        self.attempts: dict[int, Attempt] = {}
        self.definitions = list(definitions)
        """Those that the model has been shown."""
        self.last_failure: Execution | None = None

    def list_tools(self) -> list[Tool]:
        schemas = SchemaTools(self._view, self._run.calendar)
        metrics = MetricTools(self._view, self._run.calendar)
        functions: list[Callable[..., str]] = [self.run_sql, schemas.search_tables, schemas.get_table_schema]
        if self._view.shares_values:
            functions.append(schemas.get_table_definition)
        if self._view.graph.governed_elements:
            functions = [self.query_metrics, *functions, metrics.search_metrics, metrics.get_metric]
        return [Tool(function) for function in [*functions, metrics.resolve_value]]

    def query_metrics(self, request: MetricQuery, explain_change: bool) -> str:
        """Compute the team's metrics, by dimensions, filtered and over a period, and see the result and its SQL.

        It also compares any two periods, gives growth, shares, running totals, rolling and per-period means, ranks
        within groups, keeps or counts the groups that meet a threshold, and lists the records behind a metric.
        Keep a relative period in words. A comparison cuts a period under way to its finished days by itself.
        With explain_change, it splits one metric's change since the period before among the values of the request's
        dimension or, if it has none, of the dimension that separates the change best.
        """

        def answer(run: RunContext) -> Answer:
            resolved, remarks = resolve_filter_values(request, run.view)
            parsed = ParsedQuery(resolved, tuple(remarks))
            if explain_change:
                for dimension in resolved.dimensions:  # One that does not exist would only give no breakdown.
                    grouped = MetricQuery(metrics=resolved.metrics, dimensions=[dimension])
                    compile_query(grouped, run.view.semantic_model, run.calendar)
                return answer_change_question(ChangeQuestion("", parsed, 0), run)
            return resolve_metric_query("", parsed, run, as_section=True)

        try:
            return self._attempt(answer)
        except Ambiguous as error:
            raise Unanswerable(MetricTools(self._view, self._run.calendar).explain_ambiguity(error)) from error

    def run_sql(self, sql: str) -> str:
        """Run one read-only query, as part of the answer or as a probe, and see its result and warnings."""

        def answer(run: RunContext) -> Answer:
            execution = validate_and_run(sql.strip(), run, self._question)
            query = execution.to_query_result("generated")
            if execution.is_over_limit:
                return answer_over_limit(execution, query)
            if not execution.result:
                raise QueryError(self._explain_failure(execution))
            tree = run.view.warehouse.parse(execution.sql)
            return Answer.from_query(
                "answered", summarize_from_template(tree, execution.result, query.columns, run), query
            )

        return self._attempt(answer)

    def _attempt(self, make_answer: Callable[[RunContext], Answer]) -> str:
        """Run a query within the scan limit, whatever the asker has agreed to, since it may be only a probe."""
        over_limit = sum(attempt.is_over_limit for attempt in self.attempts.values())
        if self._queries >= MAX_QUERIES or over_limit >= MAX_OVER_LIMIT:
            raise QueryError("No more queries can be run. Reply with what you have.")
        self._queries += 1
        self._run.count_query()
        answer = make_answer(replace(self._run, may_scan=False))
        if not answer.query:
            raise Unanswerable(answer.summary)
        attempt = Attempt(answer, self._format_figures(answer), make_answer)
        number = len(self.attempts) + 1
        self.attempts[number] = attempt
        return join_lines(f"Query {number}:", attempt.shown, self._format_remarks(attempt))

    def _format_figures(self, answer: Answer) -> str:
        view = self._view
        if not answer.result:
            reason = answer.summary if view.shares_values else f"It has no result. {VALUES_WITHHELD}"
            return f"{reason}\nIf no other query can answer the question, make this one the only section."
        finding = answer.summary if answer.trust != "generated" and view.shares_values else ""
        return join_lines(finding, condense_result(answer.result, view, MAX_ROWS_SHOWN))

    def _format_remarks(self, attempt: Attempt) -> str:
        """Return a query's warnings, the notes on its tables that the model has not seen, and any compiled SQL."""
        view = self._view
        query = attempt.query
        lines = [f"[{issue.code}] {format_issues([issue], view)}" for issue in query.issues]
        if query.trust == "verified":
            lines.append("A steward verified this query for that request. Prefer it to any other.")
        if (
            query.metric_query or query.trust == "verified"
        ) and view.shares_values:  # These would spell out stored values.
            lines += [*query.assumptions, query.sql or ""]
        if query.sql and not query.metric_query:
            lines.append(self._format_unseen(find_query_notes(query.sql, view)))
        return join_lines(*lines)

    def _format_unseen(self, notes: list[Definition]) -> str:
        unseen = [note for note in notes if note not in self.definitions]
        self.definitions += unseen
        return f"The query must follow these notes of the team:\n{format_definitions(unseen)}" if unseen else ""

    def _explain_failure(self, failed: Execution) -> str:
        """Return a query's errors and, for names that it invented, the real ones that the researcher finds."""
        self.last_failure = failed
        self._run.repairs += 1
        findings = format_issues(failed.issues, self._view)
        if self._researches >= MAX_RESEARCHES or not any(issue.code in UNKNOWN_NAME_CODES for issue in failed.issues):
            return findings
        self._researches += 1
        tables, advice = research_invented_names(self._question, failed, self._run)
        schemas = [format_schema(table, self._view) for table in tables]
        return join_lines(findings, advice, *schemas, self._format_unseen(find_table_notes(tables, self._view)))
