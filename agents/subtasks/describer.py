"""Table descriptions by the fast model, for the build. It is shown names and types, and no rows."""

from collections.abc import Callable

from pydantic import BaseModel

from agents.llm.budget import BudgetedLLM
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from agents.tools.prompt_context import strip_enum_values
from kg.schema.tables import KnownTable

MAX_COLUMNS = 60


class Described(BaseModel):
    name: str
    description: str


class Descriptions(BaseModel):
    tables: list[Described]


def describe_tables(new_caller: Callable[[], BudgetedLLM], tables: list[KnownTable]) -> dict[str, str]:
    lines = (
        f"{table.label}: {', '.join(f'{column.name} {strip_enum_values(column)}' for column in table.columns[:MAX_COLUMNS])}"
        for table in tables
    )
    reply = ToolLoop(new_caller(), "describer", "describe", Descriptions).send(wrap_data("tables", "\n".join(lines)))
    return {table.name: table.description for table in reply.tables}
