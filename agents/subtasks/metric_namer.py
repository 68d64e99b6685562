"""Asks the LLM to name and describe proposed metrics. It is shown their definitions, never their figures."""

from contextlib import suppress

from pydantic import BaseModel
from sqlglot import exp

from agents.core.run_context import RunContext
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data
from kg.proposals.proposal import Proposal, extend_model, rename_proposal
from kg.semantic.measures import expand_metric, iter_measures, parse_expression
from kg.semantic.query import Unanswerable
from kg.text.tokens import name_to_phrase
from kg.view import View

MAX_METRICS = 40
MAX_DEFINITION_CHARACTERS = 600
MAX_NAME_CHARACTERS = 60
MAX_DESCRIPTION_CHARACTERS = 300


class NamedMetric(BaseModel):
    number: int
    name: str
    description: str


class NamerReply(BaseModel):
    metrics: list[NamedMetric]


def name_proposals(proposals: list[Proposal], run: RunContext) -> list[Proposal]:
    """Return the proposals with the LLM's names and descriptions for the first `MAX_METRICS`.

    A name that is in use is not taken. Raises `LLMError` if there is no usable reply.
    """
    shown = dict(enumerate(proposals[:MAX_METRICS], start=1))
    listing = "\n".join(f"{number}. {_format_proposal(proposal, run.view)}" for number, proposal in shown.items())
    reply = ToolLoop(run, "describer", "name_metrics", NamerReply).send(wrap_data("metrics", listing))

    named = list(proposals)
    taken = {name_to_phrase(part.name) for found in proposals for part in (found.metric, *found.spec.filters)}
    for entry in reply.metrics:
        if not (proposal := shown.pop(entry.number, None)):
            continue
        description = entry.description if len(entry.description) <= MAX_DESCRIPTION_CHARACTERS else ""
        proposal = rename_proposal(proposal, proposal.name, run.view, description)
        if name_to_phrase(entry.name) not in taken and len(entry.name) <= MAX_NAME_CHARACTERS:
            with suppress(Unanswerable):
                proposal = rename_proposal(proposal, entry.name, run.view)
                taken.add(name_to_phrase(entry.name))
        named[entry.number - 1] = proposal
    return named


def _format_proposal(proposal: Proposal, view: View) -> str:
    if view.shares_values:
        return f"{proposal.name}: {proposal.definition[:MAX_DEFINITION_CHARACTERS]}"
    # A name that askwell made may quote a value, so only the queries' own is shown.
    [measure] = iter_measures(expand_metric(proposal.metric, extend_model(proposal.spec, view), []))
    conditions = " AND ".join(f"({_hide_values(sql, view)})" for _, sql in measure.source.conditions)
    definition = f"{_hide_values(measure.sql, view)} of {measure.source.entity} where {conditions or 'TRUE'}"
    return f"{proposal.alias or '(unnamed)'}: {definition[:MAX_DEFINITION_CHARACTERS]}"


def _hide_values(sql: str, view: View) -> str:
    """Replace each text, and each number that something is compared with, by a question mark."""
    tree = parse_expression(sql, view.warehouse.dialect)
    for literal in list(tree.find_all(exp.Literal)):
        if literal.is_string or literal.find_ancestor(exp.Predicate, exp.Case):
            literal.replace(exp.var("?"))
    return tree.sql(view.warehouse.dialect.name)
