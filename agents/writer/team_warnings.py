"""Says where an answer may not follow what the team has taught. Every answer passes through here, however it came."""

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from kg.taught.notes.review import check_notes
from kg.taught.warnings import report_note, warn_of_corrections


def add_team_warnings(answer: Answer, run: RunContext) -> None:
    """Hold each query against the notes on its tables and the corrections of its metrics.

    A note is listed among the definitions only if the SQL follows it or, where that cannot be checked, the model
    said that it does. Of any other note, the answer says so.
    """
    claimed = list(answer.definitions)
    unconfirmed = []
    for query in answer.queries:
        if not query.sql or not query.result:
            continue
        for note, verdict in check_notes(query.sql, run.view).items():
            is_claimed = note in claimed and query.trust == "generated" and not query.written_at
            if verdict == "followed" or (verdict == "unknown" and is_claimed):
                answer.definitions.append(note)
            elif issue := report_note(note, verdict, query.written_at):
                unconfirmed.append(note)
                query.issues.append(issue)
        if query.metric_query and query.trust != "verified":
            query.issues += warn_of_corrections(query.metric_query.metrics, run.view)
    answer.definitions = [entry for entry in dict.fromkeys(answer.definitions) if entry not in unconfirmed]
