"""Tools for looking up tables, examples and definitions, and for checking and running SQL."""

from agents.llm.tool import Tool
from agents.results.formatting import clip
from agents.tools.prompt_context import (
    format_definitions,
    format_error,
    format_examples,
    format_issues,
    format_metadata,
    format_result,
    format_schema,
)
from data.errors import QueryError
from data.results import Result
from kg.schema.issues import select_errors
from kg.schema.tables import KnownTable
from kg.search.definitions import (
    find_definitions,
    find_mined_definitions,
    find_query_notes,
    find_table_notes,
    look_up_term,
)
from kg.search.examples import search_examples
from kg.search.tables import search_tables
from kg.sql_checks.review import review_sql
from kg.sql_checks.validate import suggest_similar_names
from kg.text.periods import Calendar
from kg.view import View

MAX_TOOL_ROWS = 30
MAX_TABLE_HITS = 10
MAX_EXAMPLE_HITS = 5
MAX_DEFINITION_LENGTH = 8000


class SchemaTools:
    """The schema and SQL tools that the agents and the MCP server share.

    The tool methods' names, parameters and docstrings are public, and are what the LLM reads.
    """

    def __init__(self, view: View, calendar: Calendar) -> None:
        self._view = view
        self._calendar = calendar

    def graph_tools(self) -> list[Tool]:
        """Return the tools that read only the graph, never the warehouse."""
        return [
            Tool(self.search_tables),
            Tool(self.get_table_schema),
            Tool(self.get_table_metadata),
            Tool(self.search_examples),
            Tool(self.knowledge),
        ]

    def all_tools(self) -> list[Tool]:
        return [*self.graph_tools(), Tool(self.validate_sql), Tool(self.run_sql)]

    def search_tables(self, query: str) -> str:
        """Find tables by subject or by words of their names, columns and descriptions, best first."""
        hits = search_tables(query, self._view, MAX_TABLE_HITS)
        return "\n".join(f"{format_metadata(hit.table, self._view)} Match: {hit.reason}." for hit in hits)

    def get_table_schema(self, table: str) -> str:
        """A table's columns with their types and descriptions, its keys, and the team's notes on it."""
        known_table = self._require_table(table)
        return join_lines(format_schema(known_table, self._view), self._format_table_notes(known_table))

    def get_table_metadata(self, table: str) -> str:
        """A table's description, how much it is used, how it is joined, and the team's notes on it."""
        known_table = self._require_table(table)
        joins = [
            f"{join} ({'declared key' if join.declared else 'no declared key'}, past uses: {join.uses})"
            for join in self._view.list_joins(known_table.label)
        ]
        return join_lines(format_metadata(known_table, self._view), *joins, self._format_table_notes(known_table))

    def get_table_definition(self, table: str) -> str:
        """The SQL that builds a dbt model or a view. Read it to learn how a column is computed or what is left out."""
        known_table = self._require_table(table)
        sources = [source for source in known_table.built_from if self._view.can_read_tables(source)]
        sql = self._view.find_defining_sql(known_table) if self._view.shares_values else ""  # It may spell out values.
        text = "\n".join(line.rstrip() for line in sql.splitlines() if line.strip())
        return join_lines(
            f"Built from {', '.join(sources)}." if sources else "",
            clip(text, MAX_DEFINITION_LENGTH) or f"No SQL is available for `{known_table.label}`.",
        )

    def validate_sql(self, sql: str) -> str:
        """Check a query without running it, and list all its faults."""
        issues = review_sql(sql, self._view, self._calendar)
        findings = format_issues(issues, self._view)
        if select_errors(issues):
            return findings
        return join_lines("The query is valid.", findings, self._format_query_notes(sql))

    def run_sql(self, sql: str) -> str:
        """Run one read-only query, and see its first 30 rows. Aggregate in SQL to learn about more."""
        issues = review_sql(sql, self._view, self._calendar)
        findings = format_issues(issues, self._view)
        if select_errors(issues):
            raise QueryError(findings)
        result = run_tool_query(sql, MAX_TOOL_ROWS, self._view)
        return join_lines(format_result(result, self._view), findings, self._format_query_notes(sql))

    def search_examples(self, query: str) -> str:
        """Find past queries on a subject. Verified ones were checked by the data team."""
        return format_examples(search_examples(query, self._view, MAX_EXAMPLE_HITS), self._view)

    def knowledge(self, query: str) -> str:
        """The team's definitions of the terms in a phrase, or its notes on a table or table.column."""
        view = self._view
        return format_definitions(
            [*look_up_term(query, view), *find_definitions(query, view), *find_mined_definitions(query, view)]
        )

    def _require_table(self, name: str) -> KnownTable:
        if table := self._view.find_table(name):
            return table
        suggestion = suggest_similar_names(name, self._view.list_table_names())
        raise QueryError(f"There is no table `{name}`.{suggestion}", "unknown_table")

    def _format_table_notes(self, table: KnownTable) -> str:
        return format_definitions(find_table_notes([table], self._view))

    def _format_query_notes(self, sql: str) -> str:
        return format_definitions(find_query_notes(sql, self._view))


def run_tool_query(sql: str, max_rows: int, view: View) -> Result:
    """Run a query for the LLM. Errors are raised with a message that it is allowed to see."""
    try:
        return view.run(sql, min(max_rows, view.warehouse.row_cap))
    except QueryError as error:
        raise QueryError(format_error(error, view), error.code) from error


def join_lines(*parts: str) -> str:
    """Join the non-empty parts of a tool's output."""
    return "\n".join(part for part in parts if part)
