"""Progress messages for whoever is waiting for a build."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")
ProgressCallback = Callable[[str], None]

REPORT_INTERVAL_SECONDS = 5


def count_progress(items: Collection[Item], title: str, progress: ProgressCallback) -> Callable[[], None]:
    """Like `track_progress`, but return a function that any thread calls when it starts on an item."""
    remaining = track_progress(items, title, progress)
    lock = threading.Lock()

    def advance() -> None:
        with lock:
            next(remaining, None)

    return advance


def track_progress(items: Collection[Item], title: str, progress: ProgressCallback) -> Iterator[Item]:
    """Yield the items, reporting their number at the start and how many are done every few seconds."""
    if items:
        progress(f"{title} ({len(items):,})")
    last_report = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_report > REPORT_INTERVAL_SECONDS:
            progress(f"{title}: {done:,} of {len(items):,}")
            last_report = time.monotonic()
        yield item
