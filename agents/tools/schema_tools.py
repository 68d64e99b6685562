"""The tools that every agent shares. One typed signature gives the schema and checks the arguments."""

from agents.llm.tool import Tool
from agents.tools import prompt_context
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


class SchemaTools:
    def __init__(self, view: View, calendar: Calendar) -> None:
        self._view, self._calendar = view, calendar

    def graph_tools(self) -> list[Tool]:
        """The tools that never touch the warehouse."""
        reading = [self.search_tables, self.get_table_schema, self.get_table_metadata]
        return [*map(Tool, reading), Tool(self.search_examples), Tool(self.knowledge)]

    def all_tools(self) -> list[Tool]:
        return [*self.graph_tools(), Tool(self.validate_sql), Tool(self.run_sql)]

    def search_tables(self, query: str) -> str:
        """Find tables by subject or by words of their names, columns and descriptions, best first."""
        hits = search_tables(query, self._view, 10)
        return "\n".join(
            f"{prompt_context.format_metadata(hit.table, self._view)} Match: {hit.reason}." for hit in hits
        )

    def get_table_schema(self, table: str) -> str:
        """A table's columns with their types and descriptions, its keys, and the team's notes on it."""
        found = self._table(table)
        return _joined(
            prompt_context.format_schema(found, self._view),
            prompt_context.format_definitions(find_table_notes([found], self._view)),
        )

    def get_table_metadata(self, table: str) -> str:
        """A table's description, how much it is used, how it is joined, and the team's notes on it."""
        found = self._table(table)
        joins = [
            f"{join} ({'declared key' if join.declared else 'no declared key'}, past uses: {join.uses})"
            for join in self._view.list_joins(found.label)
        ]
        notes = prompt_context.format_definitions(find_table_notes([found], self._view))
        return _joined(prompt_context.format_metadata(found, self._view), *joins, notes)

    def validate_sql(self, sql: str) -> str:
        """Check a query without running it, and list all its faults."""
        issues = review_sql(sql, self._view, self._calendar)
        if select_errors(issues):
            return prompt_context.format_issues(issues, self._view)
        return _joined("The query is valid.", prompt_context.format_issues(issues, self._view), self._notes(sql))

    def run_sql(self, sql: str) -> str:
        """Run one read-only query, and see its first 30 rows. Aggregate in SQL to learn about more."""
        issues = review_sql(sql, self._view, self._calendar)
        if select_errors(issues):
            raise QueryError(prompt_context.format_issues(issues, self._view))
        result = run_tool_query(sql, MAX_TOOL_ROWS, self._view)
        return _joined(
            prompt_context.format_result(result, self._view),
            prompt_context.format_issues(issues, self._view),
            self._notes(sql),
        )

    def search_examples(self, query: str) -> str:
        """Find past queries on a subject. Verified ones were checked by the data team."""
        return prompt_context.format_examples(search_examples(query, self._view, 5), self._view)

    def knowledge(self, query: str) -> str:
        """The team's definitions of the terms in a phrase, or its notes on a table or table.column."""
        view = self._view
        return prompt_context.format_definitions(
            [*look_up_term(query, view), *find_definitions(query, view), *find_mined_definitions(query, view)]
        )

    def _table(self, name: str) -> KnownTable:
        if table := self._view.find_table(name):
            return table
        raise QueryError(
            f"There is no table `{name}`.{suggest_similar_names(name, self._view.list_table_names())}", "unknown_table"
        )

    def _notes(self, sql: str) -> str:
        return prompt_context.format_definitions(find_query_notes(sql, self._view))


def run_tool_query(sql: str, rows: int, view: View) -> Result:
    try:
        return view.run(sql, min(rows, view.warehouse.row_cap))
    except QueryError as error:
        raise QueryError(prompt_context.format_error(error, view), error.code) from error


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))
