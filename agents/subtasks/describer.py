"""Asks the LLM to describe tables during a build. It is shown names and types, never rows."""

from collections.abc import Callable

from pydantic import BaseModel

from agents.llm.budget import BudgetedLLM
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools.prompt_context import strip_enum_values
from kg.schema.tables import KnownTable

MAX_COLUMNS = 60


class DescribedTable(BaseModel):
    name: str
    description: str


class DescriberReply(BaseModel):
    tables: list[DescribedTable]


def describe_tables(make_llm: Callable[[], BudgetedLLM], tables: list[KnownTable]) -> dict[str, str]:
    """Return a description for each table, by name. `make_llm` gives each batch of tables a fresh budget."""
    listing = "\n".join(_format_table(table) for table in tables)
    loop = ToolLoop(make_llm(), "describer", "describe", DescriberReply)
    reply = loop.send(wrap_data("tables", listing))
    return {table.name: table.description for table in reply.tables}


def _format_table(table: KnownTable) -> str:
    columns = ", ".join(f"{column.name} {strip_enum_values(column)}" for column in table.columns[:MAX_COLUMNS])
    return f"{table.label}: {columns}"
