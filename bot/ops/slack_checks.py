"""The doctor's checks of the Slack app: its tokens, its scopes, the user groups, and the blocks that it may send."""

from collections.abc import Iterator
from http.client import HTTPException
from typing import Literal

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web import SlackResponse

from agents.core.answer import Answer, QueryResult, Section, Suggestion
from agents.core.chart import ChartPanel, ChartSpec
from bot.app.service import Service
from bot.app.settings import Settings
from bot.render.blocks.answer import render_answer
from bot.render.blocks.kit import Block
from bot.slack import auth
from bot.slack.user_groups import fetch_members, list_named_groups
from data.errors import AskwellError
from data.results import Result
from kg.semantic.columns import OutputColumn

Level = Literal["ok", "warning", "error"]
Finding = tuple[Level, str]

_MAX_FAULTS = 3


def check_slack(service: Service) -> Iterator[Finding]:
    settings = service.settings
    if not settings.slack_bot_token and not settings.slack_app_token:
        yield "warning", "No tokens are set. To use `askwell slack`, set SLACK_BOT_TOKEN and SLACK_APP_TOKEN."
        return
    client, identity = auth.sign_in(settings)
    yield "ok", f"Signed in to {identity.get('team')} as @{identity.get('user')} with the bot token."
    auth.verify_app_token(settings, client)
    yield "ok", "The app token can open a connection."
    yield from _check_scopes(identity)
    yield from _check_user_groups(client, settings)
    yield from _check_sample_replies(client)


def _check_scopes(identity: SlackResponse) -> Iterator[Finding]:
    try:
        auth.require_scopes(identity)
    except AskwellError as error:
        yield "error", str(error)
    missing = auth.find_missing_scopes(identity)
    for scope, loss in auth.OPTIONAL_SCOPES.items():
        if scope in missing:
            yield "warning", f"The Slack app lacks {scope}, so {loss}. {auth.UPDATE_ADVICE}"
    if not missing:
        yield "ok", "No missing scopes were found."


def _check_user_groups(client: WebClient, settings: Settings) -> Iterator[Finding]:
    named = sorted(list_named_groups(settings))
    if not named:
        return
    try:
        members = fetch_members(client)
    except AskwellError as error:
        advice = "Check the usergroups:read scope and that the plan has user groups, or list people by their IDs."
        yield "error", f"{error} Nobody gets what {', '.join(named)} would grant. {advice}"
        return
    for group in named:
        if group not in members:
            advice = "Check that it is enabled, and that the settings give its ID, which starts with S."
            yield "error", f"Slack has no user group {group}, so its settings apply to nobody. {advice}"
        elif count := len(members[group]):
            yield "ok", f"The user group {group} has {count:,} {'member' if count == 1 else 'members'}."
        else:
            yield "warning", f"The user group {group} has no members. Add some, or remove it from the settings."


def _check_sample_replies(client: WebClient) -> Iterator[Finding]:
    """Have Slack validate some replies, without posting them. Images are left out: they need an uploaded file."""
    samples = _make_sample_answers()
    is_valid = True
    for name, answer in samples.items():
        try:
            faults = [
                fault
                for message in render_answer(answer, 1)
                for fault in _list_faults(client, [block for block in message.blocks if block["type"] != "image"])
            ]
        except (SlackClientError, OSError, HTTPException) as error:
            cause = auth.read_error_code(error) if isinstance(error, SlackApiError) else "it cannot be reached"
            yield "warning", f"Slack did not check the sample replies ({cause}). Ask a question in Slack to see one."
            return
        if faults:
            is_valid = False
            advice = "Such replies will be sent in a plainer form. Check for a newer askwell."
            yield "warning", f"Slack refuses a sample reply with {name}: {'; '.join(faults[:_MAX_FAULTS])}. {advice}"
    if is_valid:
        yield "ok", f"Slack accepts the blocks of {len(samples)} sample replies."


def _list_faults(client: WebClient, blocks: list[Block]) -> list[str]:
    try:
        client.blocks_validate(blocks=blocks)
    except SlackApiError as error:
        if (code := auth.read_error_code(error)) != "invalid_blocks":
            raise
        faults = error.response.get("errors") or []
        return [f"{fault.get('message')} at {fault.get('pointer')}" for fault in faults] or [code]
    return []


def _make_sample_answers() -> dict[str, Answer]:
    """Make up one answer of each shape. None holds the team's data."""
    total = OutputColumn("total", "value")
    figure = QueryResult("SELECT 60 AS total", Result(["total"], [[60]]), [total], trust="governed")
    answers = {"one figure": Answer.from_query("answered", "Total: 60", figure)}
    for name, key, labels in (
        ("a bar chart", OutputColumn("team", "dimension"), ["North", "South", "West"]),
        ("a line chart", OutputColumn("day", "time", grain="day"), ["2024-01-01", "2024-01-02", "2024-01-03"]),
    ):
        totals = [30.0, 20.0, 10.0]
        result = Result([key.name, "total"], [[label, value] for label, value in zip(labels, totals, strict=True)])
        query = QueryResult(f"SELECT {key.name}, total FROM sample", result, [key, total], ["sample"], "generated")
        title = f"Total by {key.name}"
        chart = ChartSpec(title, labels, [ChartPanel("Total", "", {"Total": totals})], is_over_time=key.role == "time")
        sections = [Section(title, query, chart)]
        answers[name] = Answer("answered", title, "write", title, sections=sections)
    answers["a bar chart"].suggestions = [Suggestion("By day", "total by day")]
    return answers
