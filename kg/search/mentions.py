"""Judges, from the way that a question uses a phrase, whether it may name a stored value."""

import re
from dataclasses import dataclass

MAX_QUESTION_WORDS = 200

_QUOTES = "\"'“”‘’`"
_PUNCTUATION = ',.?!:;"“”()'
_ENDS_SENTENCE = re.compile(r"[.?!:;][\"”)]*$|^(?:[-*•]|\d+\))$")
_OBJECT_OPENERS = frozenset(
    {"the", "a", "an", "all", "any", "their", "its", "his", "her", "our", "my", "me", "us", "these", "those"}
    | {"which", "what", "whether", "how"}
)
"""After a verb, these start its object."""
_BEFORE_VERBS = frozenset({"please", "you", "i", "we"})
_BEFORE_NAMES = frozenset({"in", "from", "for", "of", "at", "is", "as", "named", "called", "="})


@dataclass(frozen=True)
class Mention:
    """A run of a question's words, with what stands around it."""

    written: str
    """With its quotes and punctuation."""
    text: str
    before: str
    """The word before it in its sentence, in lower case. It is empty at the start of a sentence."""
    after: str
    """The word after it in lower case, unless punctuation comes between."""

    @property
    def is_quoted(self) -> bool:
        return self.written.lstrip("(")[:1] in tuple(_QUOTES)

    @property
    def is_written_as_name(self) -> bool:
        """Whether it has quotes, or a capital that the start of a sentence does not explain."""
        letters = self.text if self.before else self.text[1:]
        return self.is_quoted or any(letter.isupper() for letter in letters)

    @property
    def is_introduced_as_name(self) -> bool:
        return self.before in _BEFORE_NAMES

    @property
    def is_verb(self) -> bool:
        """Whether it stands where a request has its verb, as in "Identify the …" or "please provide …"."""
        if " " in self.text or self.is_written_as_name or self.is_introduced_as_name or self.text.endswith("ed"):
            return False
        return self.before in _BEFORE_VERBS or (self.text.isalpha() and self.after in _OBJECT_OPENERS)


class QuestionWords:
    """The words of a question, from which mentions are cut."""

    def __init__(self, question: str) -> None:
        self._written: list[str] = []
        self._line_starts = set()
        for line in question.splitlines():
            self._line_starts.add(len(self._written))
            self._written += line.split()
        del self._written[MAX_QUESTION_WORDS:]
        self.words = [word.strip(_PUNCTUATION).removesuffix("'s") for word in self._written]

    def cut(self, start: int, end: int) -> Mention:
        written = " ".join(self._written[start:end])
        opens_sentence = start in self._line_starts or _ENDS_SENTENCE.search(self._written[start - 1])
        before = "" if opens_sentence else self.words[start - 1].lower()
        is_followed = end < len(self.words) and written[-1] not in _PUNCTUATION
        return Mention(written, " ".join(self.words[start:end]), before, self.words[end].lower() if is_followed else "")

    def find(self, phrase: str) -> list[Mention]:
        """Return each use of a phrase, in any letter case."""
        length = len(phrase.split(" "))
        mentions = (self.cut(start, start + length) for start in range(len(self.words) - length + 1))
        return [mention for mention in mentions if mention.text.lower() == phrase.lower()]
