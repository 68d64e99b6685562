"""Prints an answer in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agents.core.answer import Answer, QueryResult, Section
from agents.results.formatting import clip
from bot.render.labels import format_trust_label, list_detail_groups, list_notes, list_warnings
from bot.render.table_preview import TablePreview, build_preview, format_single_number
from kg.schema.issues import Issue

PREVIEW_ROWS = 20
MAX_CELL_CHARACTERS = 200
_SEVERITY_STYLES = {"error": "red", "warning": "yellow"}
_UNPRINTABLE = {
    code: "\ufffd" for code in [*range(32), *range(127, 160), *range(0xD800, 0xE000)] if chr(code) not in "\t\n"
}


def print_answer(answer: Answer) -> None:
    """Print any doubt, the summary and warnings, each section, and then the assumptions, suggestions and label."""
    console = Console(soft_wrap=True)
    if answer.doubt:
        _print_issue(console, answer.doubt)
    console.print(_to_literal(answer.summary, "bold"))
    for issue in list_warnings(answer):
        _print_issue(console, issue)
    _print_list(console, None, [f"{table.name}: {table.why}" for table in answer.found])
    _print_list(console, "Changes", answer.changes)

    has_one_section = len(answer.sections) == 1
    for section in answer.sections:
        if not has_one_section:
            console.print(_to_literal(f"\n{section.format_heading(answer.summary)}", "bold"))
        _print_result_and_sql(console, section, answer.question)
        if section.query and not has_one_section:
            _print_footer(console, _describe_source(section.query))

    for title, lines in list_detail_groups(answer):
        _print_list(console, title, lines)
    title = "Readings" if answer.status == "clarify" else "You could ask"
    _print_list(console, title, [suggestion.question for suggestion in answer.suggestions])
    footer = _describe_source(answer.query) if answer.query and has_one_section else []
    _print_footer(console, [*footer, *list_notes(answer)])


def _print_issue(console: Console, issue: Issue) -> None:
    console.print(_to_literal(f"{issue.severity}: {issue.message}", _SEVERITY_STYLES[issue.severity]))


def _print_result_and_sql(console: Console, section: Section, question: str) -> None:
    query = section.query
    if not query:
        return
    number = format_single_number(query)
    is_in_text = number is not None and section.text.endswith(f": {number}")
    preview = build_preview(query, question, PREVIEW_ROWS)
    if preview and not is_in_text:
        console.print(_build_table(preview), soft_wrap=False)
    if query.sql:
        console.print(_to_literal(f"\n{query.sql}", "cyan"))


def _describe_source(query: QueryResult) -> list[str]:
    """Return the lines that give a query's label and tables."""
    lines = []
    if any(issue.code == "expensive" for issue in query.issues):
        lines.append("Add --yes to run it.")
    elif label := format_trust_label(query):
        lines.append(label)
    if query.tables:
        lines.append(f"Tables: {', '.join(query.tables)}")
    return lines


def _print_list(console: Console, title: str | None, lines: list[str]) -> None:
    if not lines:
        return
    console.print()
    if title:
        console.print(_to_literal(title, "bold"))
    for line in lines:
        console.print(_to_literal(f"- {line}"))


def _print_footer(console: Console, lines: list[str]) -> None:
    if lines:
        console.print(_to_literal("\n" + "\n".join(lines), "dim"))


def _build_table(preview: TablePreview) -> Table:
    caption = Text(preview.extent, no_wrap=True, overflow="ignore")
    table = Table(box=box.SIMPLE_HEAD, caption=caption, caption_justify="left", min_width=len(caption))
    for heading, is_numeric in zip(preview.headings, preview.numeric, strict=True):
        table.add_column(_to_literal(heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in preview.rows:
        table.add_row(*(_to_literal(clip(text, MAX_CELL_CHARACTERS)) for text in row))
    return table


def _to_literal(text: str, style: str = "") -> Text:
    """Return text that neither rich nor the terminal takes for a command."""
    return Text(text.replace("\r\n", "\n").translate(_UNPRINTABLE), style)
