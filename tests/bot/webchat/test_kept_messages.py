"""What the local chat keeps across a restart."""

import pytest

from bot.conversation.notices import render_notice
from bot.conversation.transport import File, Post
from bot.render.blocks.kit import Message, Picture
from bot.webchat import history
from bot.webchat.history import ChatHistory, Entry
from bot.webchat.transport import CHANNEL, HISTORY_FOLDER, PRIVATE_RESPONSE_URL, WebChatTransport


def test_a_restart_keeps_posts_for_the_owner_only_and_doubles_none(keyed):
    chart = Message("Sales", [{"type": "image", "alt_text": "Sales"}], [Picture("Sales", b"png")])
    posts = {
        "a": Post(CHANNEL, "1.0", chart),
        "b": Post(CHANNEL, "1.0", File("rows.csv", "Rows", b"1,2")),
        "c": Post(CHANNEL, None, render_notice("For you"), response_url=PRIVATE_RESPONSE_URL),
    }
    before = WebChatTransport(keyed, "ana")
    posted = {key: before.post(post, key) for key, post in posts.items()}
    before.show_progress_message("2.0", "1.0", render_notice("Digging"))

    after = WebChatTransport(keyed, "ana")
    assert after.find_posted(CHANNEL, "1.0", "0.0") == posted
    assert {key: after.post(post, key) for key, post in posts.items()} == posted
    screen = after.wait_for_screen(0)
    assert screen["kept"] == list(posted.values())
    assert screen["entries"][0]["blocks"][0]["image_url"] == "data:image/png;base64,cG5n"
    assert after.get_file(posted["b"]) == posts["b"].content
    folder = keyed.folder / HISTORY_FOLDER
    assert not any(path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()])

    after.show_user_message("by week", "1.0")
    assert [entry["text"] for entry in after.wait_for_screen(screen["version"])["entries"]] == ["by week"]


@pytest.mark.parametrize(
    ("limit", "value", "kept"),
    [
        ("MAX_ENTRIES", 1, ["3.0.file", "3.0.json"]),
        ("MAX_ENTRY_BYTES", 50, ["3.0.file", "3.0.json"]),
        ("MAX_FILE_BYTES", 5, ["1.0.json", "2.0.json", "3.0.file", "3.0.json"]),
    ],
)
def test_the_oldest_are_dropped_at_each_limit(tmp_path, monkeypatch, limit, value, kept):
    monkeypatch.setattr(history, limit, value)
    chat = ChatHistory(tmp_path / "chat")
    for ts in ("1.0", "2.0", "3.0"):
        chat.put_file(ts, b"0123456789")
        chat.put(Entry(ts=ts, thread="", text="Rows", file="rows.csv"))
    assert sorted(path.name for path in (tmp_path / "chat").iterdir()) == kept


@pytest.mark.parametrize("damage", [b"", b'{"ts": "1.0", "thr', b"[]", b"\xff\xfe"])
def test_a_damaged_message_is_left_out(tmp_path, damage):
    ChatHistory(tmp_path).put(Entry(ts="2.0", thread="", text="Hello"))
    (tmp_path / "1.0.json").write_bytes(damage)
    assert list(ChatHistory(tmp_path).entries) == ["2.0"]
