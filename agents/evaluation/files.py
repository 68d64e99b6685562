"""Read a suite's files, with errors that say which file and which part of it is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from data.errors import SetupError
from kg.importers.files.reader import read_text

T = TypeVar("T")


@contextmanager
def report_read_errors(location: Path | str) -> Iterator[None]:
    """Turn errors from reading or parsing into a `SetupError` that starts with `location`."""
    try:
        yield
    except OSError as error:
        raise SetupError(f"{location}: {error.strerror}. Check the path.") from error
    except ValidationError as error:
        detail = error.errors()[0]
        field_path = "".join(f"{step}: " for step in detail["loc"])
        raise SetupError(f"{location}: {field_path}{detail['msg']}. See docs/evaluation.md for the formats.") from error
    except ValueError as error:
        raise SetupError(f"{location}: {error}") from error


def read_json(path: Path, schema: type[T]) -> T:
    with report_read_errors(path):
        return TypeAdapter(schema).validate_json(read_text(path))


def read_json_lines(path: Path, schema: type[T]) -> Iterator[T]:
    with report_read_errors(path):
        lines = read_text(path).split("\n")
    adapter = TypeAdapter(schema)
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        with report_read_errors(f"{path}, line {line_number}"):
            entry = adapter.validate_json(line)
        yield entry
