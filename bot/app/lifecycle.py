"""Start-up and shutdown, shared by the Slack bot and the local chat."""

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
    """Lock the home for this command, build any missing graph, and rebuild nightly until the block ends."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(service.folder / f"{command}.lock", timeout=0))
        except Timeout as error:
            raise SetupError(f"Another `askwell {command}` is using this ASKWELL_HOME. Stop it first.") from error
        service.warm_up()
        scheduler = start_nightly(service)
        stack.callback(scheduler.shutdown, wait=False)
        yield


@contextmanager
def catch_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that SIGTERM or Ctrl-C sets. After the block, another signal stops the process at once."""
    stopping = threading.Event()
    with ExitStack() as stack:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            previous_handler = signal.signal(signal_number, lambda *_: stopping.set())
            stack.callback(signal.signal, signal_number, previous_handler)
        yield stopping
