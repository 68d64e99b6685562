"""What each button carries, and how that is written to and read from its `action_id` and `value`.

Buttons stay in Slack threads for years, so a released action keeps its name and the format of its value.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self, get_args

from pydantic import BaseModel, ValidationError

from data.errors import AskwellError
from kg.semantic.query import MetricQuery

MENU_ACTION = "menu"
FEEDBACK_ACTION = "feedback"
"""The choices of these two elements share an `action_id`, so each names its own action in its value."""
_MAX_ID_DIGITS = 18
"""A longer number may not fit an SQLite integer."""


class MalformedPayload(AskwellError):
    """A click names no known action, or its value cannot be read."""

    def __init__(self) -> None:
        super().__init__("I could not read that button. Ask the question again, and use the new answer's buttons.")


class _Payload(ABC):
    action: ClassVar[str]

    @abstractmethod
    def encode(self) -> str:
        """Return the button's `value`, which is empty if the button needs none."""

    @classmethod
    @abstractmethod
    def decode(cls, value: str) -> Self:
        """Read a button's `value`. Raises `MalformedPayload`."""


@dataclass(frozen=True)
class _TextPayload(_Payload):
    text: str = ""

    def encode(self) -> str:
        return self.text

    @classmethod
    def decode(cls, value: str) -> Self:
        return cls(value)


@dataclass(frozen=True)
class _AnswerPayload(_Payload):
    answer_id: int

    def encode(self) -> str:
        return str(self.answer_id)

    @classmethod
    def decode(cls, value: str) -> Self:
        return cls(_parse_id(value))


class AskButton(_TextPayload):
    """Asks the question in `text`."""

    action = "ask"


class MetricQueryButton(BaseModel, _Payload, frozen=True):
    """Runs a metric query, or explains its change. `question` is only for display."""

    action: ClassVar[str] = "metric"
    question: str
    metric_query: MetricQuery
    explain_change: bool = False

    def encode(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @classmethod
    def decode(cls, value: str) -> Self:
        try:
            return cls.model_validate_json(value)
        except ValidationError as error:
            raise MalformedPayload from error


class WelcomeButton(_TextPayload):
    """Shows what can be asked. It needs no `text`."""

    action = "welcome"


class ExploreButton(_AnswerPayload):
    """Answers the question again, exploring the data first."""

    action = "dig"


@dataclass(frozen=True)
class RunAnywayButton(_AnswerPayload):
    """Runs a query that is over the scan limit."""

    action = "scan"
    agreed_bytes: int = 0
    """The most that the answer may read, if the offer named an amount."""

    def encode(self) -> str:
        return f"{self.answer_id} {self.agreed_bytes}" if self.agreed_bytes else str(self.answer_id)

    @classmethod
    def decode(cls, value: str) -> Self:
        return cls(*map(_parse_id, value.split(" ", 1)))


class ExportAnywayButton(RunAnywayButton):
    """Runs a query that is over the scan limit, and sends its rows as a file."""

    action = "scan_csv"


class CsvButton(_AnswerPayload):
    """Sends the answer's rows as a file."""

    action = "csv"


@dataclass(frozen=True)
class SqlButton(_AnswerPayload):
    """Opens the SQL of one of the answer's queries in a form, to read or edit."""

    action = "sql"
    position: int = 0
    """The query's place among those that have SQL."""

    def encode(self) -> str:
        return f"{self.answer_id}:{self.position}" if self.position else str(self.answer_id)

    @classmethod
    def decode(cls, value: str) -> Self:
        answer_id, separator, position = value.partition(":")
        return cls(_parse_id(answer_id), _parse_id(position) if separator else 0)


class ExplainButton(_AnswerPayload):
    """Posts how the answer was worked out."""

    action = "explain"


class HelpfulButton(_AnswerPayload):
    """Marks the answer as helpful."""

    action = "helpful"


class WrongButton(_AnswerPayload):
    """Marks the answer as wrong, and opens a form that asks why."""

    action = "wrong"


class VerifyButton(_AnswerPayload):
    """Opens the form in which a steward verifies or corrects the answer."""

    action = "verify"


class TakeBackButton(_AnswerPayload):
    """Takes back the verification of the query that gave the answer."""

    action = "unverify"


class SaveAnswerButton(_AnswerPayload):
    """Opens the form that saves the answer's aggregate as a metric."""

    action = "save_answer"


class SaveProposalButton(_TextPayload):
    """Opens the form that saves a proposed metric. `text` is the proposal's key."""

    action = "save_proposal"


class ReadComplaintButton(_AnswerPayload):
    """Shows a steward an answer that was marked wrong and has no query to correct."""

    action = "complaint"


class EscalateButton(_AnswerPayload):
    """Passes the question on to the data team's channel."""

    action = "escalate"


class DefineButton(_TextPayload):
    """Opens the form that defines a term, filled in for the term in `text` if there is one."""

    action = "define"


class UndefineButton(_TextPayload):
    """Removes the definition of the term in `text`."""

    action = "undefine"


class RepairButton(_TextPayload):
    """Opens a form for a verified query that is broken or outdated. `text` is the digest of its question."""

    action = "repair"


class TakeBackQueryButton(_TextPayload):
    """Takes a verification back. `text` is the digest of its question."""

    action = "unverify_query"


class DismissButton(_TextPayload):
    """Takes the item with the subject in `text` off a steward's list."""

    action = "dismiss"


@dataclass(frozen=True)
class PageButton(_Payload):
    """Turns the Home tab to a page of one of the stewards' lists or, with no list, back to its start."""

    action = "page"
    list_name: str = ""
    page: int = 0

    def encode(self) -> str:
        return f"{self.list_name}:{self.page}"

    @classmethod
    def decode(cls, value: str) -> Self:
        list_name, _, page = value.partition(":")
        return cls(list_name, _parse_id(page))


@dataclass(frozen=True)
class RemoveInstructionButton(_Payload):
    """Removes a standing instruction."""

    action = "uninstruct"
    instruction_id: int

    def encode(self) -> str:
        return str(self.instruction_id)

    @classmethod
    def decode(cls, value: str) -> Self:
        return cls(_parse_id(value))


class StopExploringButton(_TextPayload):
    """Stops an exploration. `text` is the `ts` of its job."""

    action = "stop"


@dataclass(frozen=True)
class UnscheduleButton(_Payload):
    """Stops a schedule."""

    action = "unschedule"
    schedule_id: int

    def encode(self) -> str:
        return str(self.schedule_id)

    @classmethod
    def decode(cls, value: str) -> Self:
        return cls(_parse_id(value))


ButtonPayload = (
    AskButton
    | MetricQueryButton
    | WelcomeButton
    | ExploreButton
    | RunAnywayButton
    | ExportAnywayButton
    | CsvButton
    | SqlButton
    | ExplainButton
    | HelpfulButton
    | WrongButton
    | VerifyButton
    | TakeBackButton
    | TakeBackQueryButton
    | SaveAnswerButton
    | SaveProposalButton
    | ReadComplaintButton
    | DismissButton
    | PageButton
    | RemoveInstructionButton
    | EscalateButton
    | DefineButton
    | UndefineButton
    | RepairButton
    | StopExploringButton
    | UnscheduleButton
)
_PAYLOAD_TYPES: dict[str, type[ButtonPayload]] = {
    payload_type.action: payload_type for payload_type in get_args(ButtonPayload)
}


def encode_action_id(payload: ButtonPayload, index: int | None = None) -> str:
    """Return a button's `action_id`. Slack wants it unique within a block, so buttons of one kind need an `index`."""
    return payload.action if index is None else f"{payload.action}:{index}"


def encode_choice(payload: ButtonPayload) -> str:
    """Return the value of a menu's option or a feedback button."""
    return f"{payload.action}:{payload.encode()}"


def decode_payload(action_id: str, value: str) -> ButtonPayload:
    """Read the payload of a button that was pressed. Raises `MalformedPayload`."""
    action, _, _index = action_id.partition(":")
    if action in (MENU_ACTION, FEEDBACK_ACTION):
        action, _, value = value.partition(":")
    if action not in _PAYLOAD_TYPES:
        raise MalformedPayload
    return _PAYLOAD_TYPES[action].decode(value)


def _parse_id(value: str) -> int:
    if not value.isdecimal() or len(value) > _MAX_ID_DIGITS:
        raise MalformedPayload
    return int(value)
