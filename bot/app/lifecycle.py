"""Start-up and shutdown, shared by the commands and the servers."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import FileLock, Timeout

from bot.app.service import Service
from data.errors import SetupError
from kg.store.damage import REBUILD_ADVICE, RESTORE_ADVICE, StoreDamaged, require_intact

log = logging.getLogger(__name__)


@contextmanager
def close_on_exit(service: Service) -> Iterator[Service]:
    """Close the service when the block ends, or before SIGTERM ends the process."""

    def close_and_terminate() -> None:
        try:
            service.close()
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def handle_sigterm(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        # The signal may have interrupted code that holds a lock which closing needs.
        threading.Thread(target=close_and_terminate, name="shutdown").start()

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other thread may handle signals.
            previous_handler = signal.signal(signal.SIGTERM, handle_sigterm)
            stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        stack.callback(service.close)
        yield service


@contextmanager
def run_exclusively(service: Service, command: str) -> Iterator[None]:
    """Lock the home for this command, check the stores, and rebuild nightly until the block ends."""
    from bot.app.nightly import start_nightly  # Its scheduler is slow to import, and only the servers need it.

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(service.folder / f"{command}.lock", timeout=0))
        except Timeout as error:
            raise SetupError(f"Another `askwell {command}` is using this ASKWELL_HOME. Stop it first.") from error
        require_intact(service.team_db.path, RESTORE_ADVICE)
        _rebuild_if_damaged(service)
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


def _rebuild_if_damaged(service: Service) -> None:
    try:
        for path in service.graph_paths.values():
            if path.exists():
                require_intact(path, REBUILD_ADVICE)
    except StoreDamaged:
        log.warning("%s is damaged, so it is being built again.", path)
        service.build(describes=False)
