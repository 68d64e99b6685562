"""Makes the files that go with an answer: its charts and its CSVs."""

import math
from dataclasses import replace

from agents.core.answer import Answer
from agents.results.formatting import clip
from bot.app.factories import BYTES_PER_MB
from bot.conversation.notices import render_notice
from bot.conversation.transport import File
from bot.render.blocks.chart import draw_picture
from bot.render.blocks.kit import Message, Picture
from bot.render.csv_export import export_csv
from data.results import Result
from kg.text.tokens import slugify

_MAX_NAME_CHARACTERS = 50
_MAX_TITLE_CHARACTERS = 150


def make_chart_files(message: Message) -> list[File]:
    """Return a message's charts as files, for a chat that cannot show them within it."""
    pictures = [*message.pictures, *filter(None, map(draw_picture, message.charts))]
    return [File(name_picture(picture), picture.title, picture.content) for picture in pictures]


def name_picture(picture: Picture) -> str:
    return _name_file(picture.title.partition(": ")[2], "png")


def make_csv_files(answer: Answer, max_megabytes: float) -> list[File | Message]:
    """Write each section's result as CSV, with a notice in the place of one that has none."""
    contents: list[File | Message] = []
    for number, section in enumerate(answer.sections, 1):
        query = section.query
        if query and query.result:
            file = make_csv_file(query.subject or answer.question, query.result, max_megabytes)
            contents.append(_number_file(file, number, answer))
        else:
            contents.append(render_notice(f"One section has no file. {section.text}"))
    return contents


def make_csv_file(question: str, result: Result, max_megabytes: float = math.inf) -> File:
    """Write a result as CSV, under a title and a name that say whether it is complete."""
    content, count = export_csv(result, max_megabytes * BYTES_PER_MB)
    if limit := _name_limit_reached(result, count):
        extent = f"The first {count:,} rows (the limit, {limit})"
        name = _name_file(question, f"first-{count}-rows.csv")  # The title is lost once the file is downloaded.
    else:
        extent = f"All rows ({count:,})"
        name = _name_file(question, "csv")
    return File(name, f"{extent}, fetched just now: {clip(question, _MAX_TITLE_CHARACTERS)}", content)


def _name_limit_reached(result: Result, written_rows: int) -> str | None:
    """Return the setting that kept rows out of the file, or None if it has them all."""
    if written_rows < len(result.rows):
        return "ASKWELL_CSV_MB"
    if result.is_over_byte_limit:
        return "ASKWELL_RESULT_MB"
    return "ASKWELL_CSV_ROWS" if result.truncated else None


def _number_file(file: File, number: int, answer: Answer) -> File:
    """Put its section's number before the name of an analysis's file, so that no two are named alike."""
    return replace(file, name=f"{number}-{file.name}") if len(answer.sections) > 1 else file


def _name_file(question: str, suffix: str) -> str:
    return f"{slugify(question)[:_MAX_NAME_CHARACTERS] or 'result'}.{suffix}"
