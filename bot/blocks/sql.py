"""The form in which an answer's SQL is read, edited and run again."""

from bot.blocks import kit
from bot.blocks.kit import Block

FORM = "sql"


def form(sql: str) -> Block:
    if len(sql) > kit.MAX_INPUT:
        advice = kit.small_print("This is too long to edit here. Copy it, change it, and send it to me or to /fix.")
        return kit.modal("The SQL", [*advice, *kit.code(sql)[:90]])
    editor = kit.text_input("sql", "Edit it, and the result goes to the thread", "SELECT …", sql, kit.MAX_INPUT)
    return kit.form(FORM, "The SQL", [editor], "Run")
