"""Renders an answer as messages: the summary and warnings, each section's rows and SQL, the sources and the buttons."""

from collections.abc import Sequence

from agents.core.answer import Answer, QueryResult, Section
from agents.results.formatting import clip
from bot.render.blocks import kit
from bot.render.blocks.answer_buttons import ButtonOptions, is_sql_behind_button, render_buttons, render_sql_button
from bot.render.blocks.kit import Block, Message
from bot.render.labels import format_trust_label, list_detail_groups, list_notes, list_warnings
from bot.render.table_preview import TablePreview, build_preview, format_single_number
from kg.schema.issues import Issue
from kg.store.sections import SavedSection

PREVIEW_ROWS = 12
MAX_CELL_CHARACTERS = 80
MAX_TABLE_SIZE = 7_000
MAX_WARNINGS = 20
MAX_BOLD_CHARACTERS = 200
_SEVERITY_ICONS = {"error": "✖", "warning": "⚠️"}
_TRUST_ICONS = {"verified": "✅", "governed": "📐", "drafted": "✏️", "generated": "🤖"}


def render_answer(
    answer: Answer, answer_id: int, heading: str | None = None, options: ButtonOptions | None = None
) -> list[Message]:
    """Render an answer. Its buttons refer to `answer_id`, and `heading` says which question it answers."""
    only_query = answer.query if len(answer.sections) == 1 else None
    options = options or ButtonOptions()
    lead, heading = (heading, None) if options.is_correction else (None, heading)
    blocks = kit.paragraph(lead or "")
    blocks += _render_issue(answer.doubt) if answer.doubt else []
    blocks += _render_finding(answer.summary, only_query)
    for issue in list_warnings(answer)[:MAX_WARNINGS]:
        blocks += _render_issue(issue)
    blocks += kit.small_print(heading)
    blocks += kit.bullets(f"`{table.name}`: {table.why}" for table in answer.found)
    blocks += kit.bullets(answer.changes, title="Changes")

    if only_query:
        blocks += _render_rows_and_sql(only_query, answer)
    else:
        for section in answer.sections:
            blocks += _render_section(section, answer, answer_id)

    for title, lines in list_detail_groups(answer):
        blocks += kit.bullets(lines, title=title)
    if only_query:
        blocks += _render_source(only_query)
    blocks += kit.small_print(" ".join(list_notes(answer)))
    blocks += render_buttons(answer, answer_id, options)
    return kit.messages(f"{lead} {answer.text}" if lead else answer.text, blocks)


def render_explanation(question: str, sections: Sequence[SavedSection]) -> list[Message]:
    """Render the steps by which each section of an answer was worked out."""
    title = "How I got this"
    blocks = []
    for number, section in enumerate(sections, 1):
        heading = f"{number}. {section.title or title}" if len(sections) > 1 else title
        blocks += kit.bullets(section.explanation.splitlines() or ["See its SQL in the answer."], title=heading)
    return kit.messages(title, [*blocks, *kit.small_print(question)])


def _render_issue(issue: Issue) -> list[Block]:
    return kit.paragraph(f"{_SEVERITY_ICONS[issue.severity]} {issue.message}")


def _render_section(section: Section, answer: Answer, answer_id: int) -> list[Block]:
    """Render one of several sections, which has its own label and its own button for its SQL."""
    query = section.query
    if not query:
        return _render_finding(section.text, None)
    text = section.format_heading(answer.summary)
    title, _, finding = text.partition("\n")
    if finding and title == query.subject:
        blocks = [kit.divider(), *kit.paragraph(title, bold=True), *_render_finding(finding, query, may_be_bold=False)]
    else:
        blocks = [kit.divider(), *_render_finding(text, query)]
    blocks += [*_render_rows_and_sql(query, answer), *_render_source(query)]
    if query.sql and answer.intent == "write":
        blocks += kit.buttons([render_sql_button(query, answer, answer_id)])
    return blocks


def _render_finding(text: str, query: QueryResult | None, *, may_be_bold: bool = True) -> list[Block]:
    """Render a text and, if its result is one number, that number in large type."""
    number = format_single_number(query) if query else None
    if number and text.endswith(f": {number}"):
        return [*kit.paragraph(text.removesuffix(f" {number}")), kit.header(number)]
    has_result = bool(query and query.result)
    blocks = kit.paragraph(text, bold=may_be_bold and has_result and len(text) <= MAX_BOLD_CHARACTERS)
    if number:
        blocks.append(kit.header(number))
    return blocks


def _render_rows_and_sql(query: QueryResult, answer: Answer) -> list[Block]:
    blocks = [] if format_single_number(query) else _render_preview(query, answer.question)
    if query.sql and not is_sql_behind_button(query, answer):
        blocks += kit.code(query.sql)
    return blocks


def _render_source(query: QueryResult) -> list[Block]:
    """Render a query's label and tables."""
    parts = []
    if query.trust and query.result:
        parts.append(f"{_TRUST_ICONS[query.trust]} {format_trust_label(query)}")
    if query.sql and query.tables:
        parts.append(f"Tables: {', '.join(query.tables)}")
    return kit.small_print(*parts)


def _render_preview(query: QueryResult, question: str, max_rows: int = PREVIEW_ROWS) -> list[Block]:
    """Render as many of the preview's rows as fit in one table."""
    preview = build_preview(query, question, max_rows)
    if not preview:
        return []
    table = _render_table(preview)
    if kit.measure_block(table) > MAX_TABLE_SIZE and max_rows > 1:
        return _render_preview(query, question, max_rows - 1)
    return [table, *kit.small_print(preview.extent)]


def _render_table(preview: TablePreview) -> Block:
    return {
        "type": "table",
        "column_settings": [{"align": "right" if is_numeric else "left"} for is_numeric in preview.numeric],
        "rows": [[_render_cell(text) for text in row] for row in [preview.headings, *preview.rows]],
    }


def _render_cell(text: str) -> Block:
    return {"type": "raw_text", "text": clip(" ".join(text.split()), MAX_CELL_CHARACTERS) or "(empty)"}
