"""Telling whoever waits for a build how far it is."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")
ProgressCallback = Callable[[str], None]

EVERY_SECONDS = 5


def track_progress(items: Collection[Item], title: str, progress: ProgressCallback) -> Iterator[Item]:
    if items:
        progress(f"{title} ({len(items):,})")
    last = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last > EVERY_SECONDS:
            progress(f"{title}: {done:,} of {len(items):,}")
            last = time.monotonic()
        yield item
