"""Limits what a build is billed, on a warehouse that bills for the bytes that a query reads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from data.errors import format_gigabytes
from data.results import Bill

QUERY_SHARE = 0.1
"""One query may be billed this share of the whole budget, so that a few large tables cannot use it all."""


class ByteBudget:
    """The bytes that are left. Any thread may use it.

    A query's whole allowance is set aside while it runs, and the warehouse itself fails a query that needs more. So the
    total stays within the budget even if an estimate is too low.
    """

    def __init__(self, total_bytes: float) -> None:
        self.total_bytes = total_bytes
        self.billed_bytes = 0
        self._bytes_left = total_bytes
        self._open_bills = 0
        self._changed = threading.Condition()

    def describe_use(self, work: str) -> str:
        """Say what some work, such as "This build", was billed for."""
        return (
            f"{work} was billed for {format_gigabytes(self.billed_bytes)} GB, of the "
            f"{format_gigabytes(self.total_bytes)} GB that ASKWELL_BUILD_SCAN_GB allows."
        )

    @contextmanager
    def open_bill(self) -> Iterator[Bill]:
        """Yield the bill for one query, and then charge it. This waits while others hold the bytes that it may need."""
        usual_allowance = QUERY_SHARE * self.total_bytes
        with self._changed:
            self._changed.wait_for(lambda: self._bytes_left >= usual_allowance or not self._open_bills)
            allowance = max(min(self._bytes_left, usual_allowance), 0)
            self._bytes_left -= allowance
            self._open_bills += 1
        bill = Bill(allowance)
        try:
            yield bill
        finally:
            with self._changed:
                self._bytes_left += allowance - bill.billed_bytes
                self.billed_bytes += bill.billed_bytes
                self._open_bills -= 1
                self._changed.notify_all()

    @contextmanager
    def limit(self, share: float) -> Iterator[None]:
        """Let the enclosed step spend only this share of what is left. What it does not use is kept."""
        held_back = max(self._bytes_left, 0) * (1 - share)
        self._bytes_left -= held_back
        try:
            yield
        finally:
            self._bytes_left += held_back
