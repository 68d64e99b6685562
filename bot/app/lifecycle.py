"""What the Slack bot and the local chat both need in order to keep running."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from bot.app.nightly import start_nightly
from bot.app.service import Service
from data.errors import SetupError


@contextmanager
def run_exclusively(service: Service, command: str) -> Iterator[None]:
    """With its graph built and rebuilt each night, and no second one of its kind on the home."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(service.folder / f"{command}.lock", timeout=0))
        except Timeout as error:
            raise SetupError(f"Another `askwell {command}` uses this ASKWELL_HOME. Stop that one first.") from error
        service.warm_up()
        stack.callback(start_nightly(service).shutdown, wait=False)
        yield


@contextmanager
def catch_stop_signals() -> Iterator[threading.Event]:
    """Set by SIGTERM or Ctrl-C. Once the block is left, another one stops the process at once."""
    stopping = threading.Event()
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stopping.set()))
        yield stopping
