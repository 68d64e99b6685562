"""A reply that waited in the queue is checked against the policies of the day on which it is posted."""

import json
from dataclasses import replace
from unittest.mock import Mock

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from bot.conversation.delivery import ACCESS_CHANGED, Delivery
from bot.conversation.onboarding import Onboarding
from bot.conversation.progress import ProgressTracker
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.schedules import ScheduleCommands
from bot.conversation.transport import NeedsFallback, TransientPostError
from bot.slack.auth import sign_in
from bot.slack.newer_blocks import NewerBlocks
from bot.slack.transport import SlackTransport
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, JobQueue
from bot.store.schedules import ScheduleStore
from bot.store.tasks import Ask
from tests.fakes.block_kit import visible_text
from tests.fixtures import company, shop
from tests.fixtures.company import NARROW, leaks

EVERYONE = {"users": ["*"], "channels": ["*"]}
WIDE = {"all": EVERYONE}
TIGHTENED = {
    "column": {"all": EVERYONE | NARROW},
    "table": {"all": EVERYONE | {"tables": ["desks"]}},
    "person": {"all": {"users": ["U9"], "channels": ["*"]}},
}


@pytest.fixture
def start(slack, tmp_path, jsonl):
    """Return the delivery of a bot that has just started with these policies."""
    url = shop.create(tmp_path, script=company.SCRIPT)

    def start(policies):
        service = Service(Settings(warehouse=url, home=tmp_path / "home", policies=policies))
        transport = SlackTransport(service, *sign_in(service.settings))
        store = ScheduleStore(service.team_db, "slack")
        builder = ReplyBuilder(
            service, transport, ProgressTracker(), ScheduleCommands(service, store), Onboarding(service, store)
        )
        return Delivery(builder, transport, JobQueue(service.team_db, "slack"), AnswerStore(service.team_db))

    company.teach(start(WIDE).reply_builder.service, jsonl, tmp_path)
    return start


@pytest.fixture
def store_reply(start, slack):
    """Have Slack fail on the reply to a question, and return the job as its next try finds it."""

    def store(question, is_legacy=False, method="chat.postMessage", **failure):
        delivery = start(WIDE)
        thread = slack.write(question)
        job = Job("C1", thread, thread, "U1", Ask(question))
        delivery.queue.add(job)
        slack.fail_next(method, status=500, **failure)
        with pytest.raises(TransientPostError):
            delivery.deliver(delivery.queue.claim())
        delivery.queue.postpone(job, 0)
        claimed = delivery.queue.claim()
        posts = json.loads(claimed.saved_reply)
        posts[0]["content"]["text"] = "as stored"
        if is_legacy:
            posts = [{key: value for key, value in post.items() if key != "access"} for post in posts]
        return replace(claimed, saved_reply=json.dumps(posts))

    return store


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.parametrize("change", TIGHTENED)
@pytest.mark.parametrize("question", ["payroll cost", "SELECT * FROM staff", "what does pay_band mean?"])
def test_a_reply_that_is_no_longer_allowed_is_not_posted(start, store_reply, slack, question, change, is_legacy):
    claimed = store_reply(question, is_legacy)
    assert leaks(claimed.saved_reply, company.SECRET_VALUES)
    delivery = start(TIGHTENED[change])
    delivery.deliver(claimed)
    [reply] = slack.replies(claimed.job.thread)
    assert leaks(str(reply["blocks"]), company.SECRET_VALUES) == []
    assert len(delivery.answers.list_in_thread("C1", claimed.job.thread)) == (change != "person")


@pytest.mark.parametrize("is_legacy", [False, True])
def test_a_reply_that_the_channel_may_no_longer_see_goes_to_the_asker(start, store_reply, slack, is_legacy):
    claimed = store_reply("payroll cost", is_legacy)
    start({"people": {"users": ["*"]}, "channels": NARROW | {"channels": ["*"]}}).deliver(claimed)
    assert "direct message" in visible_text(slack.replies(claimed.job.thread)[0])
    assert "166,665" in visible_text(slack.replies(None)[0])


@pytest.mark.parametrize(
    ("policies", "is_legacy"), [(WIDE, False), ({"renamed": EVERYONE}, False), (TIGHTENED["column"], True)]
)
def test_a_reply_that_is_still_allowed_is_posted_as_stored(start, store_reply, slack, policies, is_legacy):
    claimed = store_reply("how many desks", is_legacy)
    start(policies).deliver(claimed)
    assert [reply["text"] for reply in slack.replies(claimed.job.thread)] == ["as stored"]


def test_a_reply_waits_while_slack_cannot_say_who_asked(start, store_reply, slack):
    claimed = replace(store_reply("payroll cost"), tries=10)
    slack.fail_next("users.info", status=500)
    with pytest.raises(TransientPostError):
        start(WIDE).deliver(claimed)
    assert slack.replies(claimed.job.thread) == []


def test_the_rest_of_a_partly_posted_reply_is_replaced_by_one_notice(start, store_reply, slack, monkeypatch):
    monkeypatch.setattr(NewerBlocks, "send", Mock(side_effect=NeedsFallback))  # The chart then follows as a file.
    claimed = store_reply("payroll cost by month", takes_effect=True)
    assert len(json.loads(claimed.saved_reply)) > 1
    delivery = start(TIGHTENED["column"])
    delivery.deliver(claimed)
    delivery.queue.postpone(claimed.job, 0)
    delivery.deliver(delivery.queue.claim())
    assert [visible_text(reply) for reply in slack.replies(claimed.job.thread)[1:]] == [ACCESS_CHANGED]
    assert slack.files == []
