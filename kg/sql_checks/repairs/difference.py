"""Describes how two queries differ, from their text alone."""

import re

from rapidfuzz.distance import Indel

_TOKEN = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\w+(?:\.\w+)*|[<>=!|:]+|\S""", re.S)
MAX_GAP = 2
"""Changes with no more tokens than this between them are shown as one."""

_Tokens = list[re.Match[str]]


def describe_difference(before: str, after: str) -> list[str]:
    """Return a line for each place where two queries differ in more than layout. Line numbers are those of `before`."""
    old_tokens = list(_TOKEN.finditer(before))
    new_tokens = list(_TOKEN.finditer(after))
    lines = []
    for old_span, new_span in _find_changed_spans(old_tokens, new_tokens):
        old = _quote(old_tokens[old_span])
        new = _quote(new_tokens[new_span])
        preceding = old_tokens[: old_span.start][-MAX_GAP:]
        if old and new:
            change = f"{old} → {new}"
        elif old:
            change = f"removed {old}"
        else:
            change = f"added {new} after {_quote(preceding)}" if preceding else f"added {new}"
        place = old_tokens[old_span] or preceding[-1:]
        line_number = before.count("\n", 0, place[0].start() if place else 0) + 1
        lines.append(f"Line {line_number}: {change}")
    return lines


def _find_changed_spans(old_tokens: _Tokens, new_tokens: _Tokens) -> list[tuple[slice, slice]]:
    spans: list[tuple[slice, slice]] = []
    for step in Indel.opcodes([token[0] for token in old_tokens], [token[0] for token in new_tokens]):
        if step.tag == "equal":
            continue
        old_start = step.src_start
        new_start = step.dest_start
        if spans and old_start - spans[-1][0].stop <= MAX_GAP:
            old_span, new_span = spans.pop()
            old_start = old_span.start
            new_start = new_span.start
        spans.append((slice(old_start, step.src_end), slice(new_start, step.dest_end)))
    return spans


def _quote(tokens: _Tokens) -> str:
    """Return tokens as code, with one space wherever there was any between them."""
    if not tokens:
        return ""
    text = ""
    end = tokens[0].start()
    for token in tokens:
        text += f" {token[0]}" if token.start() > end else token[0]
        end = token.end()
    return f"`{text}`"
