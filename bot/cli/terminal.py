"""An answer for the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agents.core.answer import Answer
from agents.results.formatting import clip
from bot.render import labels
from bot.render.table_preview import TablePreview, build_preview, format_single_number

PREVIEW_ROWS = 20
_STYLES = {"error": "red", "warning": "yellow", "note": "dim"}
_CONTROLS = {code: "\ufffd" for code in [*range(32), *range(127, 160), *range(0xD800, 0xE000)] if code not in (9, 10)}


def print_answer(answer: Answer) -> None:
    console = Console(soft_wrap=True)

    def line(text: str, style: str = "") -> None:
        console.print(_literal(text, style))

    def listed(title: str, lines: list[str]) -> None:
        if lines:
            line(f"\n{title}" if title else "", "bold")
            for text in lines:
                line(f"- {text}")

    line(answer.text, "bold")
    for issue in answer.issues:
        if issue.severity != "note" and issue.message != answer.text:
            line(f"{issue.severity}: {issue.message}", _STYLES[issue.severity])
    listed("", [f"{table.name}: {table.why}" for table in answer.found])
    listed("Changes", answer.changes)
    if answer.result and answer.result.rows and not answer.text.endswith(f": {format_single_number(answer)}"):
        console.print(_table(build_preview(answer, answer.result, PREVIEW_ROWS)), soft_wrap=False)
    if answer.sql:
        line(f"\n{answer.sql}", "cyan")
    for title, lines in labels.list_detail_groups(answer):
        listed(title, lines)
    listed("Readings" if answer.status == "clarify" else "You could ask", [it.question for it in answer.suggestions])
    tables = f"Tables: {', '.join(answer.tables)}" if answer.sql and answer.tables else ""
    way_on = "Add --yes to run it." if any(it.code == "expensive" for it in answer.issues) else ""
    footer = [
        way_on or labels.format_trust_label(answer),
        tables,
        *(it.message for it in answer.issues if it.severity == "note"),
    ]
    if any(footer):
        line("\n" + "\n".join(filter(None, footer)), "dim")


def _table(shown: TablePreview) -> Table:
    caption = Text(shown.extent, no_wrap=True, overflow="ignore")
    table = Table(box=box.SIMPLE_HEAD, caption=caption, caption_justify="left", min_width=len(caption))
    for name, is_numeric in zip(shown.headings, shown.numeric, strict=True):
        table.add_column(_literal(name), justify="right" if is_numeric else "left", overflow="fold")
    for row in shown.rows:
        table.add_row(*(_literal(clip(text, 200)) for text in row))
    return table


def _literal(text: str, style: str = "") -> Text:
    """Text that neither rich nor the terminal takes for a command."""
    return Text(text.replace("\r\n", "\n").translate(_CONTROLS), style)
