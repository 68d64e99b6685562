"""The actions that the page sends, handed to the dispatcher as Slack's listeners hand theirs."""

from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.notices import render_notice
from bot.conversation.transport import Post
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Ask
from bot.webchat.transport import CHANNEL, PRIVATE_RESPONSE_URL, WebChatTransport

_MAX_ECHOED_CHARACTERS = 2_000
_Thread = Annotated[str, Field(pattern=r"^(\d+\.\d+)?$")]
"""A thread's `ts`. The page sends an empty one from outside any thread."""


class SendMessage(BaseModel):
    """The person typed a message or a command."""

    do: Literal["say"]
    text: str
    thread: _Thread
    trigger: str


class PressButton(BaseModel):
    """The person pressed a button. `private` says that it was on a message that only they see."""

    do: Literal["press"]
    action: str
    value: str
    thread: _Thread
    private: bool
    trigger: str


class SubmitForm(BaseModel):
    """The person submitted a form."""

    do: Literal["submit"]
    form: str
    inputs: Annotated[dict[str, str], Field(min_length=1)]
    metadata: str


class FixMessage(BaseModel):
    """The person pressed "Fix this SQL" on a message of their own."""

    do: Literal["fix"]
    text: str


class OpenHome(BaseModel):
    """The person opened the Home tab."""

    do: Literal["home"]


PageAction = SendMessage | PressButton | SubmitForm | FixMessage | OpenHome
_PAGE_ACTION = TypeAdapter[PageAction](Annotated[PageAction, Field(discriminator="do")])


def parse_action(body: bytes) -> PageAction:
    """Read an action from the JSON of a request. Raises `ValueError`."""
    return _PAGE_ACTION.validate_json(body)


def handle_action(action: PageAction, transport: WebChatTransport, dispatcher: Dispatcher) -> dict[str, object]:
    """Carry out an action and return the response for the page: a question's thread, or a form's outcome."""
    match action:
        case SendMessage() if action.text.startswith("/"):
            _run_command(action, transport, dispatcher)
        case SendMessage():
            return {"thread": _ask(action, transport, dispatcher)}
        case PressButton():
            dispatcher.buttons.press(_make_click(action, transport.user))
        case SubmitForm():
            return asdict(dispatcher.forms.submit(action.form, action.inputs, action.metadata, transport.user))
        case FixMessage():
            dispatcher.handle_fix_shortcut(
                action.text, user=transport.user, channel=CHANNEL, response_url=PRIVATE_RESPONSE_URL
            )
        case OpenHome():
            dispatcher.handle_home_opened(transport.user)
    return {}


def _ask(message: SendMessage, transport: WebChatTransport, dispatcher: Dispatcher) -> str:
    ts = transport.show_user_message(message.text, message.thread)
    thread = message.thread or ts
    transport.show_step(thread, "reading the question")
    dispatcher.workers.accept(Job(CHANNEL, ts, thread, transport.user, Ask(message.text)))
    return thread


def _run_command(message: SendMessage, transport: WebChatTransport, dispatcher: Dispatcher) -> None:
    first_word, *rest = message.text.split(maxsplit=1)
    name = first_word.lower()
    if name in ("/define", "/fix"):
        reply = dispatcher.handle_command(
            name,
            rest[0] if rest else "",
            user=transport.user,
            channel=CHANNEL,
            trigger=message.trigger,
            response_url=PRIVATE_RESPONSE_URL,
        )
    else:
        reply = render_notice(f"The commands are /define and /fix. You typed: {message.text[:_MAX_ECHOED_CHARACTERS]}")
    if reply:
        transport.post(Post(CHANNEL, None, reply, response_url=PRIVATE_RESPONSE_URL))


def _make_click(press: PressButton, user: str) -> Click:
    is_on_home_tab = not press.thread and not press.private
    return Click(
        action_id=press.action,
        value=press.value,
        user=user,
        channel=CHANNEL,
        thread=press.thread or None,
        ts=make_ts(),
        trigger=press.trigger,
        response_url=None if is_on_home_tab else PRIVATE_RESPONSE_URL,
        source=f"in {press.thread}",  # A button's value tells the messages of one thread apart.
    )
