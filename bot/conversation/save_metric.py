"""Saves a metric that was proposed on the Home tab, or that an answer's query computes."""

from dataclasses import dataclass

from agents.core.run_context import RunContext
from agents.results.formatting import format_cell
from bot.app.access import Principal
from bot.app.service import Service
from bot.app.verification import require_steward
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import describe_error
from bot.conversation.slow_forms import Outcome
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import SaveAnswerButton, SaveProposalButton
from bot.render.blocks.save_metric import (
    ANSWER_METRIC_FORM,
    PROPOSED_METRIC_FORM,
    render_metric_form,
    render_metric_progress,
)
from data.errors import AskwellError, TooExpensive
from kg.proposals.proposal import Proposal, compute_sample_value, rename_proposal
from kg.proposals.proposer import list_proposals, propose_from_sql


@dataclass(frozen=True)
class MetricForm:
    """One form, for one proposal."""

    service: Service
    principal: Principal
    name: str
    proposal: Proposal

    @classmethod
    def load(
        cls, button: SaveAnswerButton | SaveProposalButton, service: Service, principal: Principal
    ) -> "MetricForm":
        require_steward(principal)
        view = service.open_view(principal)
        if isinstance(button, SaveAnswerButton):
            name = ANSWER_METRIC_FORM
            proposal = propose_from_sql(AnswerHistory(service).load(button.answer_id, principal).sql, view)
        else:
            name = PROPOSED_METRIC_FORM
            proposal = next((found for found in list_proposals(view) if found.key == button.text), None)
        if not proposal:
            raise AskwellError("The model has that metric already, or its table has changed. Ask for it to see which.")
        return cls(service, principal, name, proposal)

    def render_form(self) -> Block:
        return render_metric_form(self.name, self.proposal, {})

    def render_waiting(self, _inputs: dict[str, str]) -> Block:
        return render_metric_progress("Checking the metric and rebuilding the graph. You can close this.")

    def submit(self, inputs: dict[str, str], _confirmation: str) -> Outcome:
        """Run the metric, add it to the model and rebuild the graph, so that it answers from now on."""
        notice = f"Saved the metric “{inputs['name']}”."
        try:
            with self.service.open_run(self.principal, f"save the metric {inputs['name']}") as run:
                proposal = rename_proposal(self.proposal, inputs["name"], run.view, inputs["description"])
                notice += f" {_describe_value(proposal, run)}"
            self.service.knowledge_base.add_to_model(proposal.spec, self.principal.person.name)
        except Exception as error:
            text = describe_error(error)
            return Outcome(render_metric_form(self.name, self.proposal, inputs, text), f"Nothing was saved. {text}")
        try:
            if cost := self.service.build(describes=False).cost:
                notice += f" {cost}"
        except AskwellError as error:
            notice += f" It will answer after the next build, because this one failed: {error}"
        return Outcome(render_metric_progress(notice), notice)


def _describe_value(proposal: Proposal, run: RunContext) -> str:
    try:
        return f"Over all time it is {format_cell(compute_sample_value(proposal, run.view, run.calendar))}."
    except TooExpensive:
        return "I did not work out its value over all time, because that would read more than the scan limit."
