"""The warnings for a query that may not follow what the team has taught."""

from kg.schema.issues import Issue
from kg.search.verified import is_visible
from kg.store.glossary import Definition
from kg.store.queries import PastQuery
from kg.taught.corrections import find_correction
from kg.taught.matching import SetAside
from kg.taught.notes.review import Verdict
from kg.view import View

CORRECTED_METRIC = "corrected_metric"


def warn_of_newer_definition(definition: Definition, effect: str = "may not follow it") -> Issue:
    """Return the warning for a query that predates a definition which bears on it."""
    return Issue(
        "warning",
        "newer_definition",
        f"This query is older than {definition.author}'s definition of “{definition.term}”, and {effect}: "
        f"{definition.meaning}",
    )


def report_note(note: Definition, verdict: Verdict, written_at: str) -> Issue | None:
    """Say that a query does not apply a note, or may not. `written_at` is empty for a query written just now."""
    is_ignored = verdict == "ignored"
    if verdict == "followed" or (note.imported and not is_ignored):  # Imported jargon only shares a column's name.
        return None
    if written_at and note.is_newer_than(written_at):
        return warn_of_newer_definition(note, "does not follow it" if is_ignored else "may not follow it")
    subject = f"{note.author}'s note on {note.term}: {note.meaning}"
    if is_ignored:
        return Issue("warning", "note_not_applied", f"This query does not apply {subject}")
    return Issue("note", "note_not_checked", f"I could not check whether this query applies {subject}")


def warn_of_corrections(metrics: list[str], view: View) -> list[Issue]:
    """Warn if a steward replaced another figure from one of these metrics."""
    entry = find_correction(metrics, view)
    if not entry:
        return []
    if is_visible(entry, view):
        cause = f"{entry.verified_by} corrected the answer to “{entry.plain_question}”, which rests on the same metric."
    else:
        cause = "A steward corrected an answer that rests on the same metric, with data that is not available here."
    return [Issue("warning", CORRECTED_METRIC, f"{cause} This figure does not include that correction.")]


def warn_of_dispute(entry: PastQuery, view: View) -> list[Issue]:
    text = "Someone has marked this verified answer as wrong, and no steward has looked at it since."
    return [Issue("warning", "disputed", text)] if view.sources.queries.is_disputed(entry) else []


def warn_of_set_aside(reason: SetAside) -> Issue:
    return Issue("warning", "verified_not_used", str(reason))
