"""Step 4: links the schema, lets several explorers write a query each, and chooses among their results."""

import threading

from agents.core.answer import Answer
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import OverBudget
from agents.llm.errors import OUTAGE_ERRORS, LLMError
from agents.prompts import render_prompt, wrap_data
from agents.results.compare import contains_result, results_agree
from agents.tools import prompt_context
from agents.tools.execute import answer_over_limit
from agents.writer.briefing import build_briefing
from agents.writer.explorer.candidate import Candidate, Explorer
from agents.writer.explorer.linking import LinkedSchema, link_schema
from agents.writer.explorer.probe_log import Exploration, map_in_parallel
from agents.writer.explorer.tips import select_tips
from agents.writer.explorer.voting import VoteResult, choose_candidate, group_by_result
from agents.writer.sql_reply import (
    SqlReply,
    answer_with_query,
    answer_without_query,
    to_generated_query,
    to_suggestions,
)
from data.errors import AskwellError, QueryCancelled
from kg.schema.issues import Issue
from kg.store.glossary import Definition

STANCES = ("plain", "sceptical", "fresh", "stepwise")
"""With no temperature to sample at, candidates differ in their instruction, their plan and how much schema they see."""
MAX_CHECKED = 6


def answer_by_exploring(question: Question, run: RunContext, first_try: Answer | None = None) -> Answer:
    """Explore the data, then answer. If that fails, `first_try`, the answer of step 3, stands with its warnings."""
    run.budget = run.explorer_config.budget
    run.listener.on_explore()
    try:
        return _explore(Exploration(question, run), first_try)
    except AskwellError as error:
        if not first_try:
            raise
        first_try.interrupted = isinstance(error, OUTAGE_ERRORS)
        first_try.general_issues.append(Issue("warning", "exploration_failed", f"The deeper analysis failed: {error}"))
        return first_try


def _explore(exploration: Exploration, first_try: Answer | None) -> Answer:
    run = exploration.run
    linked = link_schema(exploration)
    majority_agrees = threading.Event()
    explorers = []
    definitions: list[Definition] = []
    for number in range(run.explorer_config.candidates):
        briefing, shown = _brief_explorer(exploration, linked, STANCES[number % len(STANCES)], first_try)
        explorers.append(Explorer(exploration, briefing, _choose_plan(linked, number), majority_agrees))
        definitions += shown

    run.report_step(f"writing {len(explorers)} queries independently" if len(explorers) > 1 else "writing SQL")
    _run_explorers(explorers, majority_agrees)
    written = [explorer.candidate for explorer in explorers if explorer.candidate]
    # Once most agree, a query that was left half-way has no vote.
    voters = [candidate for candidate in written if candidate.confirmed or not majority_agrees.is_set()]
    refusals = [explorer.refusal for explorer in explorers if explorer.refusal]
    if not voters or len(refusals) > len(voters):
        return _answer_without_result(explorers, refusals)

    schemas = wrap_data("schemas", prompt_context.format_schemas(linked.chosen_columns, run.view))
    vote = choose_candidate(exploration, voters, schemas)
    issues = [_report_agreement(vote, voters, written, len(refusals))]
    if refusals:
        issues.append(Issue("warning", "explorer_objects", f"One attempt wrote no query: {refusals[0].message}"))
    ended_early = not majority_agrees.is_set() or any(explorer.scarce_resource for explorer in explorers)
    if ended_early and (cause := _explain_early_end(explorers)):
        issues.append(Issue("warning", "exploration_cut_short", f"{cause}, so this is the best query so far."))

    winner = vote.winner
    question = exploration.question.text
    answer = answer_with_query(question, winner.reply, winner.execution, winner.result, definitions, run)
    [query] = answer.queries
    query.issues = [*issues, *query.issues]
    answer.checked = list(dict.fromkeys(finding.claim for finding in winner.findings))[:MAX_CHECKED]
    answer.candidates = [candidate.execution.sql for candidate in written]
    answer.suggestions = to_suggestions(vote.readings) or answer.suggestions
    return answer


def _brief_explorer(
    exploration: Exploration, linked: LinkedSchema, stance: str, first_try: Answer | None
) -> tuple[list[str], list[Definition]]:
    """Return one explorer's prompt parts, and the definitions in them."""
    question = exploration.question
    run = exploration.run
    if stance == "fresh":  # It is not shown the others' conclusions, so that it need not repeat their mistake.
        parts, definitions = build_briefing(question, linked.pruned_columns | linked.chosen_columns, run)
    else:
        parts, definitions = build_briefing(question, linked.chosen_columns, run)
        parts += [wrap_data("profiles", linked.profiles), wrap_data("joins", linked.joins)]
        if first_try and first_try.sql:
            issues = prompt_context.format_issues(first_try.issues, run.view)
            parts.append(wrap_data("first_try", f"{first_try.sql}\n{issues}"))
    tips = select_tips(f"{question.text}\n{question.notes}", linked.plan, run.dialect)
    parts += [render_prompt("explorer/tips", tips=tips), render_prompt("explorer/stance", stance=stance)]
    return parts, definitions


def _choose_plan(linked: LinkedSchema, number: int) -> str:
    """Give most explorers the merged plan, and some one of the plans that went into it."""
    merged = str(linked.plan)
    plans = [merged, merged, *linked.sketches, merged]
    return plans[number % len(plans)]


def _run_explorers(explorers: list[Explorer], majority_agrees: threading.Event) -> None:
    """Run the explorers at once, and stop the rest when most have confirmed the same result."""

    def explore(explorer: Explorer) -> None:
        explorer.explore()
        confirmed = [other.candidate for other in explorers if other.candidate and other.candidate.confirmed]
        groups = group_by_result(confirmed)
        if groups and 2 * len(groups[0]) > len(explorers):
            majority_agrees.set()

    map_in_parallel(explore, explorers)


def _answer_without_result(explorers: list[Explorer], refusals: list[SqlReply]) -> Answer:
    failures = [explorer.failure for explorer in explorers if explorer.failure]
    over_limit = [explorer.over_limit for explorer in explorers if explorer.over_limit]
    if len(refusals) > len(failures) + len(over_limit):
        return answer_without_query(refusals[0].outcome, refusals[0].message, refusals[0].suggestions)
    if over_limit:
        reply, execution = over_limit[0]
        return answer_over_limit(execution, to_generated_query(reply, execution))
    if failures:
        raise failures[0]
    raise LLMError("None of my queries ran, so I have no number. Try naming the table.")


def _report_agreement(vote: VoteResult, voters: list[Candidate], written: list[Candidate], refusals: int) -> Issue:
    """Say how many attempts gave the chosen result. It is a warning if too few did, or if readings differ."""
    result = vote.winner.result
    attempts = len(written) + refusals
    alike = [candidate for candidate in written if results_agree(candidate.result, result)]
    agreeing = vote.agreeing_count + len([candidate for candidate in alike if candidate not in voters])
    outcome = f"these first {len(result.rows):,} rows" if result.truncated else "this result"
    if not all(contains_result(candidate.result, result) for candidate in alike):
        outcome += ", though not all gave every column"
    tally = f"{agreeing} of {attempts} separately written queries gave {outcome}."

    if vote.readings:
        readings = "; ".join(f"“{reading.question}”" for reading in vote.readings)
        text = f"The question has readings with different results: {readings}. {tally}"
        return Issue("warning", "readings_differ", text)
    lacks_majority = 2 * agreeing <= attempts and vote.agreeing_count < len(voters)
    if vote.judge_failed or lacks_majority:
        return Issue("warning", "candidates_disagree", f"Only {tally} Have the SQL checked before you rely on it.")
    return Issue("note", "explored", tally if attempts > 1 else "One query was written after exploring the data.")


def _explain_early_end(explorers: list[Explorer]) -> str | None:
    """Return why the exploration did not run its course, or None if it did."""
    failures = [explorer.failure for explorer in explorers if explorer.failure]
    if any(isinstance(failure, QueryCancelled) for failure in failures):
        return "I was stopped"
    exhausted = [failure.resource for failure in failures if isinstance(failure, OverBudget)]
    exhausted += [explorer.scarce_resource for explorer in explorers if explorer.scarce_resource]
    if exhausted:
        return f"I reached the budget of {exhausted[0]}"
    finished = [explorer.refusal or (explorer.candidate and explorer.candidate.confirmed) for explorer in explorers]
    if failures or not all(finished):
        return "Not every attempt finished"
    return None
