"""Gets one job's reply into the chat exactly once.

The reply is stored before it is posted, and each post carries a key. A later try posts only the keys it cannot find,
and only if the policies still allow them.
"""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import ConfigDict, TypeAdapter

from bot.app.access import IdentityUnavailable
from bot.conversation.attachments import make_chart_files
from bot.conversation.notices import describe_error, render_notice
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.transport import (
    NEEDS_NO_ACCESS,
    File,
    NeedsFallback,
    PermanentPostError,
    Post,
    TransientPostError,
    Transport,
)
from bot.render.blocks.kit import Message
from bot.store.answers import AnswerStore
from bot.store.jobs import ClaimedJob, Job, JobQueue
from bot.store.tasks import Overheard, Scheduled
from kg.text.hashing import digest

log = logging.getLogger(__name__)

MAX_IDENTITY_TRIES = 3
"""How often a job is tried while the chat cannot say who asked. A scheduled one keeps trying."""
MAX_CRASHES = 3
"""A job that was running during this many crashes may be their cause, so it is given up."""
INTERRUPTED = "I was interrupted while I worked on this, and have no answer. Please ask again."
ACCESS_CHANGED = "Access to the data has changed, so I did not send the rest of this reply. Please ask again."
_KEY_LENGTH = 10
_POSTS = TypeAdapter(list[Post], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64"))


@dataclass(frozen=True)
class Delivery:
    """Builds, stores and posts the replies to jobs."""

    reply_builder: ReplyBuilder
    transport: Transport
    queue: JobQueue
    answers: AnswerStore

    def deliver(self, claimed: ClaimedJob) -> bool:
        """Post the reply to a job, and return whether the job was meant for the bot. Raises `TransientPostError`."""
        job = claimed.job
        if claimed.saved_reply:
            posts = _POSTS.validate_json(claimed.saved_reply)
            already_posted = self._find_posted(job, posts)
            posts = self._apply_current_policies(claimed, posts, already_posted)
        else:
            posts = self._save(job, self._build_reply(claimed))
            already_posted = self._find_posted(job, posts) if claimed.tries > 1 else {}
        index = 0
        while index < len(posts):
            post = posts[index]
            key = _make_key(job, index)
            try:
                ts = already_posted.get(key) or self.transport.post(post, key)
            except NeedsFallback:  # No later post has gone out, so their keys may change.
                posts = self._save(job, [*posts[:index], *_make_fallback_posts(post), *posts[index + 1 :]])
                continue
            except PermanentPostError as error:
                self._report_refusal(job, post, error)
                break
            if post.answer_id and ts:
                self.answers.move_to_thread(post.answer_id, ts)
            index += 1
        return bool(posts) or not isinstance(job.task, Overheard)

    def notify(self, job: Job, text: str) -> None:
        """Try once to post a notice about a job. It may be lost."""
        with suppress(TransientPostError, PermanentPostError):
            for post in _make_notice_posts(job, text):
                self.transport.post(post)

    def _apply_current_policies(
        self, claimed: ClaimedJob, posts: list[Post], already_posted: dict[str, str]
    ) -> list[Post]:
        """Return a stored reply if it is still allowed. If not, build it again, or end it where it was cut off."""
        job = claimed.job
        posted_count = 0
        while posted_count < len(posts) and _make_key(job, posted_count) in already_posted:
            posted_count += 1
        if self.reply_builder.may_resend(job, posts[posted_count:]):
            return posts
        if posted_count:
            notice = replace(Post.reply_to(job, render_notice(ACCESS_CHANGED)), access=NEEDS_NO_ACCESS)
            return self._save(job, [*posts[:posted_count], notice])
        self.answers.detach(job.user, job.ts)
        return self._save(job, self._build_reply(claimed))

    def _save(self, job: Job, posts: list[Post]) -> list[Post]:
        with suppress(sqlite3.OperationalError):  # On a full disk, the keys still keep it from being posted twice.
            self.queue.save_reply(job, _POSTS.dump_json(posts, by_alias=True).decode())
        return posts

    def _build_reply(self, claimed: ClaimedJob) -> list[Post]:
        job = claimed.job
        if claimed.crashes >= MAX_CRASHES:
            return _make_notice_posts(job, INTERRUPTED)
        try:
            return self.reply_builder.build(job)
        except TransientPostError:
            raise
        except IdentityUnavailable as error:
            if claimed.tries < MAX_IDENTITY_TRIES or isinstance(job.task, Scheduled):
                raise TransientPostError(str(error)) from error
            return _make_notice_posts(job, describe_error(error))
        except Exception as error:
            return _make_notice_posts(job, describe_error(error))

    def _find_posted(self, job: Job, posts: list[Post]) -> dict[str, str]:
        """Return the `ts` of what earlier tries posted, by key. What went to a response URL cannot be read back."""
        destinations = {(post.channel, post.thread) for post in posts if not post.response_url}
        posted: dict[str, str] = {}
        for channel, thread in destinations:
            with suppress(PermanentPostError):
                posted |= self.transport.find_posted(channel, thread, since=job.ts)
        return posted

    def _report_refusal(self, job: Job, refused: Post, error: PermanentPostError) -> None:
        """Tell the asker that a post was refused, somewhere that the bot may still be able to write."""
        log.warning("A reply could not be posted in %s: %s", refused.channel, error)
        with suppress(TransientPostError, PermanentPostError):
            if isinstance(refused.content, File):
                text = f"I could not attach {refused.content.name}. {error}"
                report = Post(refused.channel, refused.thread, render_notice(text))
            elif refused.channel != job.channel:
                text = f"The reply is for you alone, and I cannot message you. {error}"
                report = Post.reply_to(job, render_notice(text))
            else:
                text = f"I could not reply where you asked. {error} Invite me to that channel, or ask me here."
                report = Post(self.transport.open_direct_message(job.user), None, render_notice(text))
            self.transport.post(report)


def _make_key(job: Job, index: int) -> str:
    return digest(job.ts, index)[:_KEY_LENGTH]


def _make_fallback_posts(post: Post) -> list[Post]:
    assert not isinstance(post.content, File)
    contents: list[Message | File] = [*post.content.fallback, *make_chart_files(post.content)]
    return [
        replace(post, content=content, answer_id=None if position else post.answer_id)
        for position, content in enumerate(contents)
    ]


def _make_notice_posts(job: Job, text: str) -> list[Post]:
    """Return a notice as the job's reply, or nothing if the message may have been meant for someone else."""
    if isinstance(job.task, Overheard):
        return []
    return [replace(Post.reply_to(job, render_notice(text)), access=NEEDS_NO_ACCESS)]
