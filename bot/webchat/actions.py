"""What the page can send, handed to the desk as Slack's listeners do."""

from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.notices import notice
from bot.conversation.transport import Post
from bot.store.jobs import Job, make_ts
from bot.webchat.transport import CHANNEL, ONLY_YOU, WebChatTransport

_Thread = Annotated[str, Field(pattern=r"^(\d+\.\d+)?$")]


class Say(BaseModel):
    do: Literal["say"]
    text: str
    thread: _Thread
    trigger: str


class Press(BaseModel):
    do: Literal["press"]
    action: str
    value: str
    thread: _Thread
    private: bool
    trigger: str


class Submit(BaseModel):
    do: Literal["submit"]
    form: str
    inputs: Annotated[dict[str, str], Field(min_length=1)]
    metadata: str


class Fix(BaseModel):
    do: Literal["fix"]
    text: str


class OpenHome(BaseModel):
    do: Literal["home"]


Action = Say | Press | Submit | Fix | OpenHome
ACTION = TypeAdapter[Action](Annotated[Action, Field(discriminator="do")])


def act(action: Action, room: WebChatTransport, desk: Dispatcher) -> dict[str, object]:
    """Only a submitted form has a reply."""
    match action:
        case Say() if action.text.startswith("/"):
            _command(action, room, desk)
        case Say():
            ts = room.said(action.text, action.thread)
            room.set_status(action.thread or ts, "reading the question")
            desk.workers.accept(Job(CHANNEL, ts, action.thread or ts, room.user, "ask", action.text))
        case Press():
            place = (
                CHANNEL,
                action.thread,
                make_ts(),
                action.trigger,
                ONLY_YOU if action.thread or action.private else "",
            )
            desk.buttons.press(Click(action.action, action.value, room.user, *place))
        case Submit():
            return asdict(desk.forms.submit(action.form, action.inputs, action.metadata, room.user))
        case Fix():
            desk.fix_message(action.text, room.user, CHANNEL, ONLY_YOU)
        case OpenHome():
            desk.opened_home(room.user)
    return {}


def _command(said: Say, room: WebChatTransport, desk: Dispatcher) -> None:
    name, *rest = said.text.split(maxsplit=1)
    if name.lower() in ("/define", "/fix"):
        reply = desk.command(name.lower(), "".join(rest), room.user, CHANNEL, said.trigger, ONLY_YOU)
    else:
        reply = notice(f"The commands are /define and /fix. You typed: {said.text[:2000]}")
    if reply:
        room.post(Post(CHANNEL, None, reply, response_url=ONLY_YOU))
