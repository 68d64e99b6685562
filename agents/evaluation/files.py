"""Reading a suite's files, with errors that name the file and the place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from data.errors import SetupError
from kg.importers.file_reader import read_text

Shape = TypeVar("Shape")


@contextmanager
def reading(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"{place}: {error.strerror}. Check the path.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"])
        raise SetupError(f"{place}: {where}{fault['msg']}. docs/evaluation.md has the formats.") from error
    except ValueError as error:
        raise SetupError(f"{place}: {error}") from error


def read_json(path: Path, shape: type[Shape]) -> Shape:
    with reading(path):
        return TypeAdapter(shape).validate_json(read_text(path))


def read_json_lines(path: Path, shape: type[Shape]) -> Iterator[Shape]:
    with reading(path):
        lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        with reading(f"{path}, line {number}"):
            entries = [TypeAdapter(shape).validate_json(line)] if line.strip() else []
        yield from entries
