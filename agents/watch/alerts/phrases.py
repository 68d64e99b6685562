"""Recognises a request for an alert, and splits it into who is told, what is watched and the condition.

request = TELL (if | when) SUBJECT CONDITION {tail}  |  (if | when) SUBJECT CONDITION {tail}, TELL
"""

import re
from dataclasses import dataclass
from typing import Literal

from agents.watch.alerts.rule import GRAIN_ADJECTIVES, Direction, Trigger
from kg.text.tokens import fold_text

Audience = Literal["me", "channel", "others"]

_OPENER = re.compile(
    r"^(?:(?:hi|hey|hello|please|pls|and|also|ok|okay|thanks|(?:can|could|would|will) you)\b[ ,:!.]*)+"
)
_CLOSER = re.compile(r"(?:[\s,.?!]|\b(?:please|thanks|thank you))+$")
_HERE = r"(?:here|(?:in |to )?(?:this|the|our) channel)"
_WHO = rf"(?:me|us|everyone|the team|{_HERE}|(?:in |to )?<?[#@]\S+)"
_TELL = (
    rf"(?:(?:tell|alert|notify|ping|warn|message|dm|e-?mail) {_WHO}|let {_WHO} know|post {_WHO}|alert|notify|warn"
    rf"|(?:send|give|post)(?: {_WHO})? (?:an alert|a (?:message|dm|warning|notification|heads[ -]up))"
    r"|(?:set(?: up)?|create|add|make)(?: me)? (?:an? )?(?:new )?alert"
    r"|i(?: want|'d like| would like| need) (?:an alert|to (?:know|be (?:told|alerted|notified|warned))))"
    rf"(?: (?:{_WHO}|(?:by|in a|via) (?:dm|direct message)))?"
)
_WHEN = r"(?:if|when|whenever|as soon as|once|(?:any|every|each) ?time|in case)"
_REQUESTS = (
    re.compile(rf"(?P<tell>{_TELL}):?(?: for)? (?P<when>{_WHEN}) (?P<clause>.+)"),
    re.compile(rf"(?P<when>{_WHEN}) (?P<clause>.+?),?(?: then| please)* (?P<tell>{_TELL})"),
    re.compile(rf"(?P<tell>(?=.*alert){_TELL})(?P<when>):?(?: (?:for|on|about|of|to))? (?P<clause>.+)"),
)
_WATCH = re.compile(r"(?:watch|monitor|keep an eye on) (?P<subject>.+?),? and (?P<start>.+?) (?:it|they) (?P<end>.+)")
_MAY_BE_QUESTION = re.compile(r"tell |let |i .* to know")
_PAST_OR_FUTURE = re.compile(
    r"\b(?:was|were|did|had|will|would|fell|rose|went|grew|got|sank|dropped|dipped|exceeded|reached|changed|"
    r"increased|decreased|declined|jumped|spiked|climbed|(?:has|have)(?: ever)? (?:been|gone|fallen|risen|grown|hit))\b"
)

_DOWN = r"(?:(?:drop|fall|dip|sink|decline|decrease|shrink|slip)s?|(?:goes|go|is|are) down)"
_UP = r"(?:(?:rise|climb|jump|grow|increase|spike|surge)s?|(?:goes|go|is|are) up)"
_MOVES = rf"(?:(?P<down>{_DOWN})|(?P<up>{_UP})|(?:change|move|swing)s?)"
_BECOMES = r"(?:goes|go|gets?|is|are|comes? in|ends? up|becomes?|looks?|seems?|cross(?:es)?)"
_AMOUNT = (
    r"(?P<symbol>[$€£¥₹])? ?(?P<number>-?(?:[1-9]\d{0,2}(?:,\d{3}){1,5}|\d{1,15})(?:\.\d+)?|zero)"
    r"(?: ?(?P<scale>k|m|bn|thousand|million|billion))?"
    r"(?: ?(?P<unit>%|(?:percentage )?points?|percent|per cent|dollars?|euros?|pounds?|usd|eur|gbp))?"
    r"(?: or (?P<beyond>more|higher|above|less|lower|fewer|below))?"
)
_BELOW = r"below|under|beneath|(?:less|lower|fewer) than|<"
_ABOVE = r"above|over|past|beyond|(?:more|higher|greater) than|exceeds?|tops?|(?:sur)?pass(?:es)?|>"
_SUBJECT = r"(?P<subject>.+?)(?: ever)?"
_TAIL = r"(?P<tail>(?:,? .+)?)"
_CHANGE = re.compile(
    rf"{_SUBJECT} {_MOVES}(?P<by> by)?(?: (?P<strict>more than|over|>)| at least)? {_AMOUNT}{_TAIL}",
)
_BOUND = (
    r"(?: ever)?(?: to)? ?(?:(?<![a-z])|(?=[<>]))"
    rf"(?:(?P<at_most>at most|at or below|no more than|<=)|(?P<at_least>at least|at or above|>=)|(?P<below>{_BELOW})"
    rf"|(?P<above>{_ABOVE})|(?P<reaches>reach(?:es)?|hits?|to|is|are)) ?{_AMOUNT}{_TAIL}"
)
_LEVEL_WITH_VERB = re.compile(rf"{_SUBJECT} (?:{_MOVES}|{_BECOMES}){_BOUND}")
"""Tried first, because a bound with no verb may be a filter, as in "orders over 100 drop below 5"."""
_LEVEL = re.compile(rf"{_SUBJECT}(?: {_MOVES})?{_BOUND}")
_UNUSUAL_WORD = re.compile(r"\b(?:unusual|abnormal)")
_UNUSUAL = re.compile(
    rf"{_SUBJECT} (?:{_BECOMES} (?:(?:unusually|abnormally) (?:(?P<down>low)|(?P<up>high))|unusual|abnormal|anomalous"
    rf"|odd|off|weird|strange|out of the ordinary)|(?P<spike>spikes?|surges?)|(?P<slump>tanks?|plunges?)){_TAIL}"
)
_COUNT_FIRST = re.compile(
    rf"(?:we (?:get|have|see)|there (?:is|are)) (?P<bound>(?:{_BELOW}|{_ABOVE}|at least|at most) \S+|no|zero) "
    r"(?P<noun>.+)"
)
_THAN_USUAL = re.compile(r"\b(high|low)er than (?:usual|normal|expected)")
_UNUSUAL_FIRST = re.compile(
    r"(?:(?:there(?:'s| is) )?(?:anything|something) (?:is |looks )?(?:unusual|odd)(?: happens)? (?:in|with|about|to)"
    r"|unusual) (?P<subject>.+)(?P<tail>)"
)
_EVENT = re.compile(rf"\b(?:{_DOWN}|{_UP}|(?:goes|go) (?:{_BELOW}|{_ABOVE})|exceeds?|reaches|hits|changes)\b")
_STATE = re.compile(r"\b(?:is|are|looks?|seems?)\b")
_IS_UP_OR_DOWN = re.compile(r"\b(?:is|are) (?:up|down)\b")
_UNIT = r"(?P<unit>day|week|month|quarter|year)"
_GRAIN = re.compile(
    rf"\b(?:(?:in |on |for )?(?:an?|any|one|per|each|every)(?: single| given)? {_UNIT}"
    rf"|(?P<adjective>{'|'.join(GRAIN_ADJECTIVES.values())}))\b"
)
_AGAINST = r"(?:from|on|vs\.?|versus|against|compared (?:to|with))"
_LOOK_BACKS = (
    re.compile(rf"\b{_UNIT}[ -](?:over|on|to)[ -](?P=unit)\b"),
    re.compile(rf"\b{_AGAINST} (?:the same \w+ )?(?:of )?(?:the )?(?:last|previous|prior) {_UNIT}\b"),
    re.compile(rf"\b{_AGAINST} (?:the same \w+ )?(?:the|a) {_UNIT} (?:before|earlier|ago)\b"),
)
_ABBREVIATIONS = {"dod": "day", "wow": "week", "mom": "month", "yoy": "year"}
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}
_UNITS = {"%": "%", "per": "%", "$": "USD", "dol": "USD", "€": "EUR", "£": "GBP", "pou": "GBP", "¥": "JPY", "₹": "INR"}
_MAX_CHARACTERS = 500


@dataclass(frozen=True)
class AlertRequest:
    """A request for an alert, before its subject is read."""

    audience: Audience
    trigger: Trigger | None = None
    """None if the condition could not be read."""
    subject: str = ""
    """All the words that the condition did not account for."""
    grain: str = ""
    """The grain that was named after the condition, as in "a day"."""
    unit: str = ""
    """The bound's unit as typed: "%", "points", a currency's code or nothing."""
    may_be_question: bool = False
    """Like "tell me if revenue is above 3,000", it asks about the present if it names a period."""


def read_alert_request(text: str) -> AlertRequest | None:
    """Return the alert that a message asks for, or None if it asks for none."""
    if len(text) > _MAX_CHARACTERS:
        return None
    command = _CLOSER.sub("", _OPENER.sub("", " ".join(fold_text(text).replace("’", "'").split())))
    command = _WATCH.sub(r"\g<start> \g<subject> \g<end>", command) if _WATCH.fullmatch(command) else command
    match = next(filter(None, (pattern.fullmatch(command) for pattern in _REQUESTS)), None)
    if not match or (match["tell"] == "alert" and not match["when"]):  # "Alert" may begin a metric's name.
        return None
    clause = _THAN_USUAL.sub(r"unusually \1", re.sub(r"\b(it|that|there)'s", r"\1 is", match["clause"]))
    is_weak = bool(_MAY_BE_QUESTION.match(match["tell"]))
    if is_weak and _PAST_OR_FUTURE.search(clause):
        return None
    is_question_like = is_weak and bool(_STATE.search(clause))
    if is_question_like and match["when"] == "if" and _IS_UP_OR_DOWN.search(clause) and not _GRAIN.search(clause):
        return None
    if count := _COUNT_FIRST.fullmatch(clause):
        is_question_like = is_weak
        noun, grain = (
            (count["noun"].replace(named[0], ""), named[0])
            if (named := _GRAIN.search(count["noun"]))
            else (count["noun"], "")
        )
        clause = f"{noun.strip()} is {'zero' if count['bound'] == 'no' else count['bound']} {grain}".strip()
    audience = _read_audience(match["tell"])
    if request := _read_clause(clause, audience, may_be_question=is_question_like):
        return request
    return None if is_question_like or (is_weak and not _EVENT.search(clause)) else AlertRequest(audience)


def is_plain_alert_request(text: str) -> bool:
    """Return whether a message asks for an alert, and cannot be taken for a question about the present."""
    request = read_alert_request(text)
    return request is not None and not (request.may_be_question and not _GRAIN.search(text.lower()))


def _read_audience(tell: str) -> Audience:
    if re.search(r"[#@]|mail", tell):
        return "others"
    return "channel" if re.search(r"\b(?:us|everyone|team|here|channel)\b", tell) else "me"


def _read_clause(clause: str, audience: Audience, *, may_be_question: bool) -> AlertRequest | None:
    trigger: Trigger | None
    if (match := _CHANGE.fullmatch(clause)) and not _is_level(match):
        trigger = _read_change(match)
    elif not _UNUSUAL_WORD.search(clause) and (match := _LEVEL_WITH_VERB.fullmatch(clause) or _LEVEL.fullmatch(clause)):
        trigger = _read_level(match)
    elif match := _UNUSUAL.fullmatch(clause) or _UNUSUAL_FIRST.fullmatch(clause):
        trigger = Trigger(kind="unusual", direction=_read_direction(match))
    else:
        return None
    if not trigger:
        return None
    tail = match["tail"]
    if trigger.kind in ("change", "percent_change"):
        trigger.look_back, tail = _take_look_back(tail)
    grain = ""
    if named := _GRAIN.search(tail):
        grain = named["unit"] or next(unit for unit, word in GRAIN_ADJECTIVES.items() if word == named["adjective"])
        tail = tail.replace(named[0], " ", 1)
    subject = " ".join(f"{match['subject']} {tail}".split()).strip(" ,")
    unit = _read_unit(match) if trigger.kind != "unusual" else ""
    return AlertRequest(audience, trigger, subject, grain, unit, may_be_question)


def _is_level(change: re.Match[str]) -> bool:
    """Return whether "rises over 500" was matched, which names a level and not the size of a rise."""
    return bool(change["up"]) and not change["by"] and change["strict"] in ("over", ">") and _read_unit(change) != "%"


def _read_change(match: re.Match[str]) -> Trigger | None:
    bound = _read_amount(match)
    if bound is None or bound < 0 or match["beyond"] not in (None, "more"):
        return None
    return Trigger(
        kind="percent_change" if _read_unit(match) == "%" else "change",
        direction=_read_direction(match),
        bound=bound,
        includes_bound=not match["strict"],
    )


def _read_level(match: re.Match[str]) -> Trigger | None:
    bound = _read_amount(match)
    moves = _read_direction(match)
    direction: Direction = "down" if match["below"] or match["at_most"] else "up"
    if match["beyond"]:
        if not match["reaches"]:
            return None
        direction = "up" if match["beyond"] in ("more", "higher", "above") else "down"
    elif match["reaches"] in ("is", "are") and bound:
        return None  # A figure is hardly ever exactly its bound.
    elif match["reaches"] and (moves == "down" or not bound):
        direction = "down"
    if bound is None or moves not in (direction, "either"):
        return None
    return Trigger(
        kind="level", direction=direction, bound=bound, includes_bound=not (match["below"] or match["above"])
    )


def _read_direction(match: re.Match[str]) -> Direction:
    found = {name for name, text in match.groupdict().items() if text}
    if found & {"down", "slump"}:
        return "down"
    return "up" if found & {"up", "spike"} else "either"


def _read_amount(match: re.Match[str]) -> float | None:
    """Return the number, or None for one such as "3.000", which is three thousand in much of the world."""
    number = match["number"].replace("zero", "0")
    if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", number):
        return None
    return round(float(number.replace(",", "")) * _SCALES.get(match["scale"], 1), 9)


def _read_unit(match: re.Match[str]) -> str:
    typed = match["unit"] or match["symbol"] or ""
    return "points" if "point" in typed else _UNITS.get(typed[:3], typed[:3].upper())


def _take_look_back(tail: str) -> tuple[str, str]:
    """Return the unit in words such as "from the week before", and the other words."""
    tail = " ".join(f"{unit} over {unit}" if (unit := _ABBREVIATIONS.get(word)) else word for word in tail.split())
    for pattern in _LOOK_BACKS:
        if match := pattern.search(tail):
            same = re.search(r"the same (\w+)", match[0])
            return match["unit"], tail.replace(match[0], f" each {same[1]} " if same else " ", 1)
    return "", tail
