"""The form in which an answer's SQL is read, edited and run again."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block

FORM = "sql"
PART_CHARACTERS = 2_400
"""An input holds 3,000, so a longer query is spread over several, with room to add to each."""


def form(sql: str) -> Block:
    parts: list[str] = []
    for line in sql.split("\n"):
        if parts and len(parts[-1]) + len(line) < PART_CHARACTERS:
            parts[-1] += f"\n{line}"
        else:
            parts.append(line)
    if max(map(len, parts)) > kit.MAX_INPUT:
        advice = kit.small_print("A line of this is too long to edit here. Copy it, change it, and send it to me.")
        return kit.modal("The SQL", [*advice, *kit.code(sql)[:90]])
    labels = ["Edit it, and the result goes to the thread", *["Continued"] * len(parts)]
    inputs = [
        kit.text_input(f"sql{at or ''}", labels[at], "SELECT …", it, kit.MAX_INPUT) for at, it in enumerate(parts)
    ]
    return kit.form(FORM, "The SQL", inputs, "Run")


def typed_in(inputs: dict[str, str]) -> str:
    return "\n".join(inputs[f"sql{at or ''}"] for at in range(len(inputs))).strip()
