"""Keeping a suite's questions out of the graph that they test."""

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
    """Abort whatever opens one of these files, or one in these folders, by any name."""
    guarded, disarmed = [path.resolve() for path in answer_key], threading.Event()

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not disarmed.is_set() and not isinstance(arguments[0], int):
            opened = Path(os.fsdecode(arguments[0])).resolve()
            if any(map(opened.is_relative_to, guarded)):
                raise SetupError(
                    f"The build opened {opened}, which holds the questions or their answers, so its figure would "
                    "not be fair. Take it out of the sources, or ask for --graph mined."
                )

    sys.addaudithook(watch)  # Python cannot take a hook away again.
    try:
        yield
    finally:
        disarmed.set()


def count_leaked_cases(cases: list[Case], view: View) -> int:
    """The audit: how many cases have their question or their gold SQL among the graph's examples."""
    dialect = view.warehouse.dialect
    known = {mark for it in view.graph.list_examples() for mark in make_fingerprints(it.question, it.sql, dialect)}
    return sum(not known.isdisjoint(make_fingerprints(case.question, case.sql, dialect)) for case in cases)
