"""Read the rules about rows that a note states, such as "exclude orders of status 3"."""

import re
from typing import NamedTuple

from sqlglot import exp

from kg.taught.notes.rows import RowPhrases, mask_quotes

MAX_SENTENCE_CHARACTERS = 300

_SENTENCE_END = re.compile(
    r"[.!]+(?:\s+|$)|[;\n]|,? (?:and|so) (?=(?:always |also )?(?:exclude|ignore|only|never)\b)", re.I
)
_RULE_WORDS = re.compile(
    r"\b(?:exclu\w+|inclu\w+|ignor\w+|omit\w*|skip\w*|drop\w*|remov\w+|discard\w*|disregard\w*|filter\w*|subtract\w*|"
    r"only|just|solely|never|not|no|cannot|dont|without|out|keep|kept|must|should|always|need\w*|where|use|count(?:s|ed)?|"
    r"restrict\w*|limit\w*|avoid|hide|strip|valid|invalid|consider\w*|null|too|also|same|likewise|ditto|nor|as well)\b"
    r"|n't\b|[<>]|!=|^(?:and|or|plus)\b",
    re.I,
)
_EXCEPTION_WORDS = re.compile(
    r"\b(?:except\w*|unless|however|but|otherwise|appl(?:y|ies)|(?:include|keep|count) (?:them|it|those|these))\b", re.I
)
_OPENING = re.compile(
    r"^(?:[-*•]\s+|(?:note|important|rule|nb):\s*|(?:please|always|also|we|you|must|should)\s+)+", re.I
)
_BULLETED_LIST = re.compile(r": ?(?:\n ?[-*•] .+)+")
_REASON = re.compile(
    r",? (?:because|as they|since they)\b.*"
    r"|(?:,|:| [-\u2013\u2014]+) (?:they|these|those|it|which|that)(?: are| is|'re|'s) .*",
    re.I,
)
_EVERYWHERE = re.compile(
    r",? (?:always|everywhere|by default|please|too|as well|(?:from|in|for) (?:all |any |every |the )?"
    r"(?:reports?|reporting|quer(?:y|ies)|figures?|totals?|counts?|metrics?|results?|numbers|analys[ie]s))$",
    re.I,
)
_DO_NOT = r"(?:do not|don't|dont|never|not)"
_MUST_BE = r"(?:(?:should|must|are to|is to|needs? to|ha(?:ve|s) to) (?:always )?be)"
_EXCLUSIONS = (
    r"(?:exclude|ignore|omit|skip|drop|remove|discard|disregard|(?:filter|leave|take) out):? (.+)",
    r"(?:leave|filter) (.+) out",
    rf"{_DO_NOT} (?:count|include|use|report):? (.+)",
    rf"(.+) {_MUST_BE} (?:excluded|ignored|omitted|dropped|removed|(?:left|filtered) out)",
    r"(.+) (?:(?:should|must) (?:not|never)|shouldn't|mustn't) be (?:counted|included)",
    r"(.+) (?:do not|don't|does not|doesn't|never) counts?",
)
_RESTRICTIONS = (
    r"only (?:count|include|use|keep|consider|report):? (.+)",
    r"(?:count|include|use|keep|consider|report) only:? (.+)",
    r"(?:count|include|use|keep) (.+) only",
    rf"only (.+) (?:counts?|{_MUST_BE} (?:counted|included|used))",
    r"(?:filter|restrict|limit) to (.+)",
)
_SQL_RULE = re.compile(r"(?:(?:filter(?: on| by| with| for)?|add|use|apply|require):? (?:where )?|where )(.+)", re.I)
_FACT_THEN_RULE = re.compile(
    r"([^.;\n]+?) (?:is|are|=|means?|marks?) (?:an? )?(?!not )[\w-]+(?: \w+)?(?:[.;,:]| -| and| so)+ (?:always )?"
    r"(?:(?:exclude|ignore|omit|skip)(?: it| them| those| these)?|(?:should|must) be (?:excluded|ignored))",
    re.I,
)


class Rule(NamedTuple):
    """A condition on the columns of one table, for the rows to leave out or else for the only ones to keep."""

    condition: exp.Expr
    is_exclusion: bool


class NoteReading(NamedTuple):
    rules: list[Rule]
    is_complete: bool
    """False if some sentence may state a rule that was not read."""


def may_state_rule(text: str) -> bool:
    """Return whether a text has any of the words that rules about rows are made with."""
    return bool(_RULE_WORDS.search(mask_quotes(_clean(text))))


def read_rules(text: str, phrases: RowPhrases) -> NoteReading:
    """Return the rules of a note. A note that makes an exception has none that holds for every query."""
    text = mask_quotes(_clean(text))
    if _EXCEPTION_WORDS.search(text):
        return NoteReading([], is_complete=False)
    if len(text) <= MAX_SENTENCE_CHARACTERS and (fact := _FACT_THEN_RULE.fullmatch(text.rstrip(".!"))):
        # The rows must be named by a code: in "paid orders are sometimes tests", only some are meant.
        is_code = re.search(r"\d$", fact[1]) and not re.search(r"\b(?:sometimes|often|mostly|usually)\b", text, re.I)
        text = f"exclude {fact[1]}" if is_code else text
    rules = []
    is_complete = True
    previous_is_rule = False
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        rule = _read_sentence(sentence, phrases) if len(sentence) <= MAX_SENTENCE_CHARACTERS else None
        if rule:
            rules.append(rule)
        elif _RULE_WORDS.search(sentence):
            is_complete = False
        elif previous_is_rule and len(sentence) <= MAX_SENTENCE_CHARACTERS:
            # A list may go on after a semicolon or on the next line.
            item = _OPENING.sub("", sentence)
            is_complete &= len(item.split()) > 2 and not phrases.read(item, is_exclusion=True)
        previous_is_rule = bool(rule)
    return NoteReading(rules, is_complete)


def _clean(text: str) -> str:
    text = text.translate(str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "`"))
    text = re.sub(r"[^\S\n]+", " ", text).strip()
    return _BULLETED_LIST.sub(lambda match: " " + ", ".join(re.findall(r"\n ?[-*•] (.+)", match[0])), text)


def _read_sentence(sentence: str, phrases: RowPhrases) -> Rule | None:
    if reason := _REASON.search(sentence):
        if _RULE_WORDS.search(re.sub(r"\b(?:not|never|just|only)\b", "", reason[0])) or re.search(r"\d", reason[0]):
            return None
        sentence = sentence[: reason.start()]
    sentence = _EVERYWHERE.sub("", _OPENING.sub("", sentence))
    for patterns, is_exclusion in ((_EXCLUSIONS, True), (_RESTRICTIONS, False)):
        for pattern in patterns:
            match = re.fullmatch(pattern, sentence, re.I)
            if match and (condition := phrases.read(match[1], is_exclusion=is_exclusion)):
                return Rule(condition, is_exclusion)
    match = _SQL_RULE.fullmatch(sentence)
    condition = phrases.read_sql(match[1] if match else sentence)
    is_rule = match or isinstance(condition, exp.NEQ | exp.Not)
    return Rule(condition, is_exclusion=False) if condition and is_rule else None
