"""Step 4: link the schema, let several explorers write a query each, and choose among their results."""

import threading

from agents.core.answer import Answer, Question
from agents.core.run_context import RunContext
from agents.llm.budget import OverBudget
from agents.llm.errors import OUTAGE_ERRORS, LLMError
from agents.prompts import render_prompt, wrap_data
from agents.results.compare import contains_result, results_agree
from agents.tools import prompt_context
from agents.writer.explorer.candidate import Candidate, Explorer
from agents.writer.explorer.linking import LinkedSchema, link_schema
from agents.writer.explorer.probe_log import Exploration, map_in_parallel
from agents.writer.explorer.tips import select_tips
from agents.writer.explorer.voting import VoteResult, choose_candidate, group_by_result
from agents.writer.sql_reply import SqlReply, answer_with_query, answer_without_query, build_briefing
from data.errors import AskwellError, QueryCancelled
from kg.schema.issues import Issue
from kg.store.glossary import Definition

STANCES = ("plain", "sceptical", "fresh", "stepwise")
"""With no temperature to sample at, candidates differ in their instruction, their plan and how much schema they see."""
MAX_CHECKED = 6


def answer_by_exploring(question: Question, run: RunContext, first_try: Answer | None = None) -> Answer:
    """`first_try` is what step 3 ended with. It stands, with its warnings, if exploring gives nothing."""
    run.budget = run.explorer_config.budget
    run.listener.on_explore()
    try:
        return _explore(Exploration(question, run), first_try)
    except AskwellError as error:
        if not first_try:
            raise
        first_try.interrupted = isinstance(error, OUTAGE_ERRORS)
        first_try.issues.append(Issue("warning", "exploration_failed", f"I dug deeper, to no end. {error}"))
        return first_try


def _explore(lab: Exploration, first_try: Answer | None) -> Answer:
    run, linked = lab.run, link_schema(lab)
    enough, known = threading.Event(), list[Definition]()
    explorers = [_explorer(lab, linked, at, first_try, known, enough) for at in range(run.explorer_config.candidates)]

    def work(explorer: Explorer) -> None:
        explorer.explore()
        camps = group_by_result([it.candidate for it in explorers if it.candidate and it.candidate.confirmed])
        if camps and 2 * len(camps[0]) > len(explorers):
            enough.set()

    run.report_step(f"writing {len(explorers)} queries independently" if explorers[1:] else "writing SQL")
    map_in_parallel(work, explorers)
    written = [it.candidate for it in explorers if it.candidate]
    # Once most agree, a query that was left half-way has no vote.
    candidates = [it for it in written if it.confirmed or not enough.is_set()]
    refusals = [it.refusal for it in explorers if it.refusal]
    if not candidates or len(refusals) > len(candidates):
        return _without_result(explorers, refusals)
    chosen = choose_candidate(
        lab, candidates, wrap_data("schemas", prompt_context.format_schemas(linked.chosen_columns, lab.view))
    )
    winner = chosen.winner
    answer = answer_with_query(lab.question.text, winner.reply, winner.execution, winner.result, known, run)
    answer.checked = list(dict.fromkeys(it.claim for it in winner.findings))[:MAX_CHECKED]
    answer.candidates = [it.execution.sql for it in written]
    answer.suggestions = chosen.readings or answer.suggestions
    answer.issues = [
        _agreement(chosen, candidates, written, len(refusals)),
        *(Issue("warning", "explorer_objects", f"One try wrote no query: {it.message}") for it in refusals[:1]),
        *([] if enough.is_set() and not any(it.scarce_resource for it in explorers) else _cut_short(explorers)),
        *answer.issues,
    ]
    return answer


def _explorer(
    lab: Exploration,
    linked: LinkedSchema,
    number: int,
    first_try: Answer | None,
    known: list[Definition],
    enough: threading.Event,
) -> Explorer:
    """The definitions that it is shown are added to `known`."""
    stance, question, run = STANCES[number % len(STANCES)], lab.question, lab.run
    is_fresh = stance == "fresh"  # It is spared the others' conclusions, so that their mistake need not be its own.
    parts, definitions = build_briefing(
        question, linked.pruned_columns | linked.chosen_columns if is_fresh else linked.chosen_columns, run
    )
    if not is_fresh:
        parts += [wrap_data("profiles", linked.profiles), wrap_data("joins", linked.joins)]
    if first_try and first_try.sql and not is_fresh:
        parts.append(
            wrap_data("first_try", f"{first_try.sql}\n{prompt_context.format_issues(first_try.issues, run.view)}")
        )
    tips = select_tips(f"{question.text}\n{question.notes}", linked.plan, run.dialect)
    parts += [render_prompt("explorer/tips", tips=tips), render_prompt("explorer/stance", stance=stance)]
    known += definitions
    plans = [str(linked.plan), str(linked.plan), *linked.sketches, str(linked.plan)]
    return Explorer(lab, parts, plans[number % len(plans)], enough)


def _without_result(explorers: list[Explorer], refusals: list[SqlReply]) -> Answer:
    failures = [it.failure for it in explorers if it.failure]
    heavy = [it.over_limit for it in explorers if it.over_limit]
    if len(refusals) > len(failures) + len(heavy):
        return answer_without_query(refusals[0])
    if heavy:
        draft, tried = heavy[0]
        return tried.to_over_limit_answer(trust="generated", assumptions=draft.assumptions)
    raise next(iter(failures), LLMError("None of my queries ran, so I have no number. Try naming the table."))


def _agreement(chosen: VoteResult, voters: list[Candidate], written: list[Candidate], refusals: int) -> Issue:
    result, tries = chosen.winner.result, len(written) + refusals
    alike = [it.result for it in written if results_agree(it.result, result)]
    count = chosen.agreeing_count + sum(results_agree(it.result, result) for it in written if it not in voters)
    what = f"these first {len(result.rows):,} rows" if result.truncated else "this result"
    in_part = "" if all(contains_result(it, result) for it in alike) else ", though not all gave every column"
    tally = f"{count} of {tries} separately written queries gave {what}{in_part}."
    if chosen.readings:
        others = "; ".join(f"“{it.question}”" for it in chosen.readings)
        return Issue(
            "warning", "readings_differ", f"The question has readings with different results: {others}. {tally}"
        )
    if chosen.judge_failed or (2 * count <= tries and chosen.agreeing_count < len(voters)):
        return Issue("warning", "candidates_disagree", f"Only {tally} Have the SQL checked before you rely on it.")
    return Issue("note", "explored", tally if tries > 1 else "One query was written after exploring the data.")


def _cut_short(explorers: list[Explorer]) -> list[Issue]:
    failures = [it.failure for it in explorers if it.failure]
    limits = [
        *(it.resource for it in failures if isinstance(it, OverBudget)),
        *(it.scarce_resource for it in explorers),
    ]
    if any(isinstance(it, QueryCancelled) for it in failures):
        cause = "I was stopped"
    elif limit := next(filter(None, limits), ""):
        cause = f"I reached the budget of {limit}"
    elif failures or not all(it.refusal or (it.candidate and it.candidate.confirmed) for it in explorers):
        cause = "Not every try came to an end"
    else:
        return []
    return [Issue("warning", "exploration_cut_short", f"{cause}, so this is the best query so far.")]
