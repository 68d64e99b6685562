"""Failures whose text is written for the user: each names the cause and the way out."""


class AskwellError(Exception):
    """The base of every failure that is safe to show as it is."""


class SetupError(AskwellError):
    """A setting or an input file is wrong; asking again will not help."""


class WarehouseUnreachable(AskwellError):
    """The warehouse cannot be opened."""


class QueryError(AskwellError):
    """The query is at fault, so a rewrite of it may succeed."""

    def __init__(self, message: str, code: str = "engine_error") -> None:
        super().__init__(message)
        self.code = code
        self.may_quote_rows = False


class TooExpensive(QueryError):
    def __init__(self, estimate: float, limit: float) -> None:
        super().__init__(
            f"This query would read about {_gigabytes(estimate)} GB, and I ask before one that reads over "
            f"{_gigabytes(limit)} GB. Narrow it, or have it run anyway.",
            "expensive",
        )


class QueryTimeout(AskwellError):
    """The query was stopped at the time limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"The query was stopped after {seconds:g} s. Narrow it, for example to a shorter period, "
            "or raise ASKWELL_QUERY_TIMEOUT."
        )


class QueryCancelled(AskwellError):
    """The query was stopped because the asker no longer wants it."""

    def __init__(self) -> None:
        super().__init__("Stopped, before I had an answer.")


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.0f}" if size >= 1e10 else f"{size / 1e9:.2g}"
