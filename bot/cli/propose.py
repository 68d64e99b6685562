"""The `propose` command, which prints metrics for the team to review."""

import sys
from typing import TYPE_CHECKING

import click

from bot.cli.startup import get_os_login, open_service, print_progress
from data.errors import AskwellError, QueryError, QueryTimeout, TooExpensive

if TYPE_CHECKING:
    from agents.core.run_context import RunContext
    from kg.proposals.proposal import Proposal

DEFAULT_LIMIT = 50


@click.command()
@click.option(
    "--limit", type=click.IntRange(min=1), default=DEFAULT_LIMIT, show_default=True, help="The most metrics to print."
)
def propose(limit: int) -> None:
    """Print metrics to review, as model YAML.

    They come from past queries, from helpful and verified answers, and from column profiles. Each has its evidence and
    its value in a comment. What the model has already is left out.

    \b
    askwell propose > metrics.yml
    askwell import metrics.yml
    """
    from agents.subtasks.metric_namer import name_proposals
    from kg.proposals.history import list_past_uses
    from kg.proposals.proposer import Proposer
    from kg.proposals.review_file import write_review_file

    service = open_service()
    with service.open_run(service.identify_local_user("terminal", get_os_login()), "propose") as run:
        proposer = Proposer(run.view, list_past_uses(run.view))
        proposals: list[Proposal] = []
        samples = {}
        for proposal in proposer.iter_proposals():
            if len(proposals) == limit:
                print_progress(f"There are more than {limit:,} proposals. To see the others, raise --limit.")
                break
            if sample := _describe_sample(proposal, run):
                proposals.append(proposal)
                samples[proposal.key] = sample
        if proposals and run.llm:
            try:
                proposals = name_proposals(proposals, run)
            except AskwellError as error:
                print_progress(f"The names come from the queries, because the model gave none: {error}")
        sys.stdout.buffer.write(write_review_file(proposals, samples, proposer).encode())
    if not proposals:
        print_progress("I found no safe metric that the model lacks. For more to learn from, import past queries.")


def _describe_sample(proposal: "Proposal", run: "RunContext") -> str | None:
    """Return a sentence on a metric's value. If it does not run, and so would not import, say so and return None."""
    from kg.proposals.proposal import compute_sample_value

    try:
        value = compute_sample_value(proposal, run.view, run.calendar)
    except (QueryTimeout, TooExpensive):
        return "Its value was not computed, because that is over the time or scan limit."
    except QueryError as error:
        print_progress(f"Left out `{proposal.name}`, because it does not run: {error}")
        return None
    if value is None:
        return "It has no value, because no row counts."
    try:
        number = float(str(value))
    except ValueError:
        return f"Over all time: {value}."
    text = f"{number:,.2f}".removesuffix(".00") if abs(number) >= 1 else f"{number:.3g}"
    return f"Over all time: {text}."


COMMANDS = [propose]
