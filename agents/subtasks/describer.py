"""Table descriptions by the fast model, for the build. It is shown names and types, and no rows."""

from collections.abc import Callable

from pydantic import BaseModel

from agents.llm.budget import Caller
from agents.llm.tool_loop import Chat
from agents.prompts import as_data
from agents.tools.prompt_context import bare_type
from kg.schema.tables import KnownTable

MAX_COLUMNS = 60


class Described(BaseModel):
    name: str
    description: str


class Descriptions(BaseModel):
    tables: list[Described]


def describe(new_caller: Callable[[], Caller], tables: list[KnownTable]) -> dict[str, str]:
    lines = (
        f"{table.label}: {', '.join(f'{column.name} {bare_type(column)}' for column in table.columns[:MAX_COLUMNS])}"
        for table in tables
    )
    reply = Chat(new_caller(), "describer", "describe", Descriptions).send(as_data("tables", "\n".join(lines)))
    return {table.name: table.description for table in reply.tables}
