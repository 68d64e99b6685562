"""The steps that can answer a question, in the order in which they are tried.

Each returns an `Answer`, which ends the search, or a `Pass`. The cheapest and most trusted come first.
"""

from dataclasses import replace

from agents.core.answer import Answer
from agents.pipeline import metric_steps, routing, saved_steps, sql_steps, watch_steps
from agents.pipeline.state import Pass, QuestionState, Step

STEPS: tuple[Step, ...] = (
    # An overview needs no thread, and is worked out from its words even if it was saved.
    watch_steps.give_overview,
    # Edited SQL, a CSV file or a short follow-up refers to a query that exists already.
    saved_steps.run_exact_sql,
    watch_steps.follow_up_overview,
    metric_steps.edit_previous_query,
    # Where the text cannot be taken as it stands, the router reads it first.
    routing.route_if_context_matters,
    # Step 1: a query that a steward verified.
    metric_steps.use_verified_query,
    # Step 2: a metric query, from a button, the grammar or the router.
    metric_steps.use_button_query,
    metric_steps.parse_as_change_question,
    metric_steps.parse_as_metric_query,
    # A schedule's saved query takes the place of the model's work, for as long as nothing outdates it.
    saved_steps.use_saved_metric_query,
    saved_steps.use_saved_sql,
    routing.route,
    watch_steps.give_routed_overview,
    metric_steps.use_routed_query,
    # Steps 3 and 4: the model writes metric queries or SQL, and may explore the data.
    sql_steps.decline_without_llm,
    sql_steps.clarify_conflicting_terms,
    sql_steps.explore_if_asked,
    sql_steps.write_quickly,
    sql_steps.write_with_tools,
)


def run_steps(state: QuestionState) -> Answer:
    """Return the answer of the first step that has one."""
    for step in STEPS:
        outcome = step(state)
        if not isinstance(outcome, Pass):
            if state.question.intent is None:  # The writer answered before the router was needed.
                state.question = replace(state.question, intent="write")
            return outcome
        if outcome.reason:
            state.pass_reason = outcome.reason
            state.run.trace.append(f"{step.__name__} passed: {outcome.reason}")
    raise AssertionError("The last step always answers.")
