"""Errors whose messages are written for the user: each says what happened and what to do."""


class AskwellError(Exception):
    """The base class of every error whose message is safe to show as it is."""


class SetupError(AskwellError):
    """A setting or an input file is wrong; asking again will not help."""


class WarehouseUnreachable(AskwellError):
    """The warehouse cannot be opened."""


class QueryError(AskwellError):
    """Something is wrong with the query itself, so a rewritten one may succeed."""

    def __init__(self, message: str, code: str = "engine_error") -> None:
        super().__init__(message)
        self.code = code
        """The public issue code."""
        self.may_quote_rows = False
        """Whether the error arose while the query ran, so that its message may contain stored values."""
        self.offered_bytes = 0
        """For an answer that is too expensive: the most that it will read if the asker has it run anyway."""


class TooExpensive(QueryError):
    """The query would scan more bytes than the limit, and needs the user's confirmation."""

    def __init__(self, estimated_bytes: float, limit_bytes: float) -> None:
        super().__init__(
            f"This query would read about {format_gigabytes(estimated_bytes)} GB, and I ask before one that "
            f"reads over {format_gigabytes(limit_bytes)} GB. Narrow it, or have it run anyway.",
            "expensive",
        )


class AnswerTooExpensive(TooExpensive):
    """The queries of one answer would be billed for more than the limit together."""

    def __init__(self, needed_bytes: float, limit_bytes: float, offered_bytes: int) -> None:
        QueryError.__init__(
            self,
            f"This answer would read {format_gigabytes(needed_bytes)} GB or more, and I ask before one that reads over "
            f"{format_gigabytes(limit_bytes)} GB. Narrow it, or have it run anyway, for up to "
            f"{format_gigabytes(offered_bytes)} GB.",
            "expensive",
        )
        self.needed_bytes = needed_bytes
        self.offered_bytes = offered_bytes


class RowTooLarge(QueryError):
    """One row of the result is over the limit on bytes."""

    def __init__(self, limit_bytes: int) -> None:
        super().__init__(
            f"The query reads a row that is larger than {limit_bytes / 1e6:g} MB. Leave out the column that has "
            "the very long values, or raise ASKWELL_RESULT_MB."
        )


class QueryTimeout(AskwellError):
    """The query was stopped at the time limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"The query was stopped after {seconds:g} s. Narrow it, for example to a shorter period, "
            "or raise ASKWELL_QUERY_TIMEOUT."
        )


class QueryCancelled(AskwellError):
    """The query was stopped because the user no longer wants it."""

    def __init__(self) -> None:
        super().__init__("Stopped, before I had an answer.")


def not_read_only_error(reason: str) -> QueryError:
    """Build the error for a statement that may do more than read. `reason` is a clause in lower case."""
    return QueryError(f"askwell only reads the warehouse, and {reason}. Send one SELECT.", "not_read_only")


def format_gigabytes(byte_count: float) -> str:
    gigabytes = byte_count / 1e9
    return f"{gigabytes:,.0f}" if gigabytes >= 10 else f"{gigabytes:.2g}"
