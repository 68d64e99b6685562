"""Adds up what the statements of one answer are billed, on a warehouse that bills scans."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from data.errors import AnswerTooExpensive
from data.results import Bill

HEADROOM_FACTOR = 4
"""An answer that needs several queries is offered this many times what it has needed so far."""


class AnswerBill:
    """The statements of one answer stay within the scan limit together, or within what the asker agreed to."""

    def __init__(self) -> None:
        self.agreed_bytes = 0
        """What the asker was told that the answer may read, when they had it run anyway."""
        self.refusal: AnswerTooExpensive | None = None
        """The largest offer for a statement that the answer needed, and that was not run."""
        self.billed_bytes = 0
        self._lock = threading.Lock()

    @contextmanager
    def charge(
        self, bill: Bill, estimate: int, scan_limit: float, *, may_scan: bool, is_needed: bool
    ) -> Iterator[None]:
        """Limit one statement's bill to what is left, and add it to the total. Raises `AnswerTooExpensive`."""
        if may_scan and not self.agreed_bytes:  # The asker agreed to any amount.
            yield
            return
        with self._lock:
            bytes_left = max(scan_limit, self.agreed_bytes) - self.billed_bytes
            if estimate > bytes_left:
                error = self._make_error(estimate, scan_limit)
                if is_needed and not (self.refusal and self.refusal.offered_bytes > error.offered_bytes):
                    self.refusal = error
                raise error
            bill.max_bytes = min(bill.max_bytes, bytes_left)
            self.billed_bytes += estimate  # Other statements may start while it runs.
        try:
            yield
        finally:
            with self._lock:
                self.billed_bytes += bill.billed_bytes - estimate

    def _make_error(self, estimate: int, scan_limit: float) -> AnswerTooExpensive:
        needed = self.billed_bytes + estimate
        offer = HEADROOM_FACTOR * needed if self.billed_bytes else needed + scan_limit
        return AnswerTooExpensive(needed, max(scan_limit, self.agreed_bytes), round(offer))
