"""Keep a suite's questions and answers out of the graph that they test."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agents.evaluation.suite import Case
from data.errors import SetupError
from kg.text.normalize import make_fingerprints
from kg.view import View


@contextmanager
def forbid_opening(answer_key: list[Path]) -> Iterator[None]:
    """Raise `SetupError` wherever code opens one of these files, or a file in these folders, even through a link."""
    forbidden_paths = [path.resolve() for path in answer_key]
    finished = threading.Event()

    def check_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or finished.is_set():
            return
        file = arguments[0]
        if isinstance(file, int):  # A file descriptor, which is already open.
            return
        opened = Path(os.fsdecode(file)).resolve()
        if any(opened.is_relative_to(path) for path in forbidden_paths):
            raise SetupError(
                f"The build opened {opened}, which contains the questions or their answers, so the score "
                "would not be fair. Remove it from the sources, or use --graph mined."
            )

    sys.addaudithook(check_open)  # An audit hook cannot be removed, so `finished` switches it off.
    try:
        yield
    finally:
        finished.set()


def count_leaked_cases(cases: list[Case], view: View) -> int:
    """Count the cases whose question or gold SQL is among the graph's examples."""
    dialect = view.warehouse.dialect
    known: set[tuple[str, ...]] = set()
    for example in view.graph.list_examples():
        known |= make_fingerprints(example.question, example.sql, dialect)
    leaked = [case for case in cases if known & make_fingerprints(case.question, case.sql, dialect)]
    return len(leaked)
