"""The form in which an answer's SQL is read, edited and run again."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block

SQL_FORM = "sql"
PART_CHARACTERS = 2_400
"""An input holds 3,000, so a longer query is spread over several, with room to add to each."""
_MAX_READ_ONLY_BLOCKS = 90


def render_sql_form(sql: str) -> Block:
    """Render the form, or a read-only view if one line of the SQL is too long for an input."""
    parts = _split_sql(sql)
    if any(len(part) > kit.MAX_INPUT for part in parts):
        advice = kit.small_print("A line of this is too long to edit here. Copy it, change it, and send it to me.")
        return kit.modal("The SQL", [*advice, *kit.code(sql)[:_MAX_READ_ONLY_BLOCKS]])
    inputs = []
    for index, part in enumerate(parts):
        label = "Edit it, and the result goes to the thread" if index == 0 else "Continued"
        inputs.append(
            kit.text_input(_name_input(index), label, example="SELECT …", max_length=kit.MAX_INPUT, value=part)
        )
    return kit.form(SQL_FORM, "The SQL", inputs, submit="Run")


def read_sql_form(inputs: dict[str, str]) -> str:
    """Join the submitted inputs into one query."""
    return "\n".join(inputs[_name_input(index)] for index in range(len(inputs))).strip()


def _split_sql(sql: str) -> list[str]:
    parts: list[str] = []
    for line in sql.split("\n"):
        if parts and len(parts[-1]) + len(line) < PART_CHARACTERS:
            parts[-1] += f"\n{line}"
        else:
            parts.append(line)
    return parts


def _name_input(index: int) -> str:
    return "sql" if index == 0 else f"sql{index}"
