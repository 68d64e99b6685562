"""The reply with which the writer ends its loop. The model sees these schemas, and would see docstrings too."""

from typing import Literal

from pydantic import BaseModel

from agents.core.answer import SuggestedQuestion


class SectionReply(BaseModel):
    query: int
    title: str
    finding: str
    explanation: str


class Doubt(BaseModel):
    point: str
    other_reading: SuggestedQuestion | None
    other_query: int
    data_can_settle: bool


class AnsweredWarning(BaseModel):
    code: str
    why: str


class WriterReply(BaseModel):
    outcome: Literal["answer", "clarify", "cannot_answer"]
    sections: list[SectionReply]
    text: str
    doubt: Doubt | None
    answered_warnings: list[AnsweredWarning]
    assumptions: list[str]
    definitions_used: list[str]
    suggestions: list[SuggestedQuestion]
