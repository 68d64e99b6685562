"""Renders an answer, in one message where it fits: the finding and warnings, and each section's chart, rows and SQL."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.core.answer import Answer, QueryResult, Section
from bot.render.blocks import kit
from bot.render.blocks.answer_buttons import ButtonOptions, render_buttons, render_query_buttons
from bot.render.blocks.chart import render_chart
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.layout import Part, Piece, lay_out, measure_parts
from bot.render.blocks.table import render_table
from bot.render.labels import format_trust_label, list_detail_groups, list_notes, list_warnings
from bot.render.table_preview import build_preview, format_single_number
from kg.schema.issues import Issue
from kg.store.sections import SavedSection

MAX_WARNINGS = 20
MAX_BOLD_CHARACTERS = 200
MAX_SQL_CHARACTERS = 4_000
MIN_TABLE_SIZE = 2_500
"""A table gets this much room, in characters of JSON, even if the answer then takes a second message."""
_ROOM_FOR_EXTENT = 200
_SEVERITY_ICONS = {"error": "✖", "warning": "⚠️"}
_TRUST_ICONS = {"verified": "✅", "governed": "📐", "drafted": "✏️", "generated": "🤖"}


@dataclass(frozen=True)
class _Rows:
    """The place of a table, which gets the room that everything else leaves."""

    query: QueryResult
    has_chart: bool


def render_answer(
    answer: Answer, answer_id: int, heading: str | None = None, options: ButtonOptions | None = None
) -> list[Message]:
    """Render an answer. Its buttons refer to `answer_id`, and `heading` says which question it answers."""
    options = options or ButtonOptions()
    only_query = answer.query if len(answer.sections) == 1 else None
    lead, heading = (heading, None) if options.is_correction else (None, heading)
    parts: list[Part | _Rows] = [*kit.paragraph(lead or "")]
    parts += _render_issue(answer.doubt) if answer.doubt else []
    parts += _render_finding(answer.summary, only_query)
    for issue in list_warnings(answer)[:MAX_WARNINGS]:
        parts += _render_issue(issue)
    parts += kit.small_print(heading)
    parts += kit.bullets(f"`{table.name}`: {table.why}" for table in answer.found)
    parts += kit.bullets(answer.changes, title="Changes")

    for section in answer.sections:
        parts += [] if only_query else _render_section_heading(section, answer)
        if section.query:
            parts += _render_figures(section, section.query, answer, options)
            parts += _render_sql(section.query, answer, answer_id)
            parts += [] if only_query else _render_source(section.query)

    for title, lines in list_detail_groups(answer):
        parts += kit.bullets(lines, title=title)
    if only_query:
        parts += _render_source(only_query)
    parts += kit.small_print(" ".join(list_notes(answer)))
    parts += render_buttons(answer, answer_id, options)
    notification = f"{lead} {answer.text}" if lead else answer.text
    return lay_out(notification, _add_tables(parts, answer.question), is_basic=options.is_private)


def render_explanation(question: str, sections: Sequence[SavedSection]) -> list[Message]:
    """Render the steps by which each section of an answer was worked out."""
    title = "How I got this"
    blocks = []
    for number, section in enumerate(sections, 1):
        heading = f"{number}. {section.title or title}" if len(sections) > 1 else title
        blocks += kit.bullets(section.explanation.splitlines() or ["See its SQL in the answer."], title=heading)
    return kit.messages(title, [*blocks, *kit.small_print(question)])


def _add_tables(parts: list[Part | _Rows], question: str) -> list[Part]:
    """Put the tables in their places. Each may take its share of the room that is left in the message."""
    remaining = sum(isinstance(part, _Rows) for part in parts)
    room = kit.MAX_MESSAGE_SIZE - measure_parts([part for part in parts if not isinstance(part, _Rows)])
    filled: list[Part] = []
    for part in parts:
        if isinstance(part, _Rows):
            share = max(room // remaining - _ROOM_FOR_EXTENT, MIN_TABLE_SIZE)
            table = render_table(part.query, question, share, has_chart=part.has_chart)
            filled += table
            room -= measure_parts(table)
            remaining -= 1
        else:
            filled.append(part)
    return filled


def _render_issue(issue: Issue) -> list[Block]:
    return kit.paragraph(f"{_SEVERITY_ICONS[issue.severity]} {issue.message}")


def _render_section_heading(section: Section, answer: Answer) -> list[Block]:
    """Render the title and finding of one of several sections."""
    query = section.query
    if not query:
        return _render_finding(section.text, None)
    text = section.format_heading(answer.summary)
    title, _, finding = text.partition("\n")
    if finding and title == query.subject:
        return [kit.divider(), *kit.paragraph(title, bold=True), *_render_finding(finding, query, may_be_bold=False)]
    return [kit.divider(), *_render_finding(text, query)]


def _render_finding(text: str, query: QueryResult | None, *, may_be_bold: bool = True) -> list[Block]:
    """Render a text and, if its result is one number, that number in large type."""
    number = format_single_number(query) if query else None
    if number and text.endswith(f": {number}"):
        return [*kit.paragraph(text.removesuffix(f" {number}")), kit.header(number)]
    has_result = bool(query and query.result)
    blocks = kit.paragraph(text, bold=may_be_bold and has_result and len(text) <= MAX_BOLD_CHARACTERS)
    if number and number not in text:
        blocks.append(kit.header(number))
    return blocks


def _render_figures(section: Section, query: QueryResult, answer: Answer, options: ButtonOptions) -> list[Part | _Rows]:
    """Render a section's chart, and its rows unless its finding has given every figure."""
    chart = render_chart(section.chart) if section.chart and not options.is_private else []
    preview = build_preview(query, answer.question, 2)
    if not preview or format_single_number(query):
        return [*chart]
    is_one_row = len(preview.rows) == 1 and preview.is_whole and query.metric_query is not None
    if is_one_row and all(cell.lstrip("+-−") in section.text for cell in preview.rows[0]):
        return [*chart]
    return [*chart, _Rows(query, has_chart=bool(chart))]


def _render_sql(query: QueryResult, answer: Answer, answer_id: int) -> list[Part]:
    """Render a query folded away, with its buttons. Where the SQL itself is the answer, it is shown whole."""
    if not query.sql:
        return []
    if answer.intent != "write":
        return [*kit.code(query.sql)]
    sql = query.sql
    if len(sql) > MAX_SQL_CHARACTERS:
        sql = sql[:MAX_SQL_CHARACTERS].rsplit("\n", 1)[0]
    rest = kit.small_print("This is only the start of the query. Edit SQL shows all of it." if sql != query.sql else "")
    rest += render_query_buttons(query, answer, answer_id)
    return [Piece(kit.folded("SQL", [*kit.code_sections(sql), *rest]), [*kit.code(sql), *rest])]


def _render_source(query: QueryResult) -> list[Block]:
    """Render a query's label and tables."""
    parts = []
    if query.trust and query.result:
        parts.append(f"{_TRUST_ICONS[query.trust]} {format_trust_label(query)}")
    if query.sql and query.tables:
        parts.append(f"Tables: {', '.join(query.tables)}")
    return kit.small_print(*parts)
