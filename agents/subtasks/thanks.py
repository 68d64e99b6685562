"""Recognizes a message that only thanks or acknowledges."""

import re

from kg.text.tokens import fold_text

THANKS_REPLY = "Glad to help."
MAX_THANKS_CHARACTERS = 200
_THANKS = (
    r"thanks?|thankyou|thx|tnx|ty|tysm|ta|cheers|appreciated?|great|perfect|awesome|amazing|brilliant|excellent|"
    r"lovely|nice|cool|good|helpful|helps|ok|okay|got it|makes sense|noted|understood"
)
_PADDING = (
    r"you|u|so|very|much|many|a|lot|bunch|ton|again|all|it|that|that's|thats|this|is|was|really|super|oh|ah|wow|"
    r"one|work|job|stuff|looks|sounds|i|needed|what|just|exactly|for|the|your|help|askwell|bot|mate"
)
_EMOJI = re.compile(r":(?:\+1|thumbsup|pray|ok_hand|tada|clap|raised_hands):|[👍🙏👌🎉👏🙌]")
_OTHER_EMOJI = re.compile(r":[\w+-]+:")
_ANY_THANKS = re.compile(rf"\b(?:{_THANKS})\b")
_ANY_KNOWN_WORD = re.compile(rf"\b(?:{_THANKS}|{_PADDING})(?![\w'])")


def is_thanks(text: str) -> bool:
    """Return whether a message thanks or acknowledges, and asks nothing."""
    if len(text) > MAX_THANKS_CHARACTERS or "?" in text:
        return False
    words = _OTHER_EMOJI.sub(" ", _EMOJI.sub(" thanks ", fold_text(text).replace("’", "'")))
    other_words = _ANY_KNOWN_WORD.sub("", words)
    return bool(_ANY_THANKS.search(words)) and not any(character.isalnum() for character in other_words)
