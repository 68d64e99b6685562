"""Finds the snippets and SQL files that are attached to a message, and downloads their text."""

from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from bot.slack.auth import read_error_code
from data.errors import AskwellError
from kg.importers.files.reader import decode_content

MAX_BYTES = 50_000
TIMEOUT_SECONDS = 10
PASTE_ADVICE = "Paste the query into your message instead."
NO_SCOPE = (
    "I cannot read attached files, because this Slack app lacks the files:read scope. "
    f"{PASTE_ADVICE} Whoever runs askwell can add the scope."
)
_FILE_ORIGIN = ("https", "files.slack.com")
_SUFFIXES = (".sql", ".txt")
_FILE_TYPES = ("sql", "text")


class _NoRedirects(HTTPRedirectHandler):
    """Keeps the token from following a redirect to another host."""

    def redirect_request(self, *_arguments: Any, **_options: Any) -> None:
        return None


def list_snippets(message: dict[str, Any]) -> tuple[str, ...]:
    """Return the IDs of a message's files that may hold SQL. In a shared channel, Slack may give nothing but the ID."""
    files = message.get("files") or []
    return tuple(file["id"] for file in files if _is_snippet(file) or file.get("file_access") == "check_file_info")


def read_snippet(client: WebClient, file_id: str) -> str:
    """Return a file's text, or "" if it is no snippet. Raises `AskwellError`, or the errors of a failed call."""
    try:
        file = client.files_info(file=file_id)["file"]
    except SlackApiError as error:
        if read_error_code(error) == "missing_scope":
            raise AskwellError(NO_SCOPE) from error
        raise
    if not _is_snippet(file):
        return ""
    content = _download(client, file.get("url_private_download") or file.get("url_private") or "")
    if len(content) > MAX_BYTES:
        raise AskwellError(f"The attached file is over {MAX_BYTES // 1000} KB. Attach only the query that you mean.")
    try:
        text = decode_content(content).text
    except ValueError:
        text = None
    if text is None or "\0" in text:
        raise AskwellError(f"The attached file is not text. {PASTE_ADVICE}")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def may_send_token(url: str, api_url: str) -> bool:
    """Return whether a URL is on Slack's own file host, or on the configured API host."""
    return urlsplit(url)[:2] in (_FILE_ORIGIN, urlsplit(api_url)[:2])


def _is_snippet(file: dict[str, Any]) -> bool:
    return file.get("filetype") in _FILE_TYPES or (file.get("name") or "").lower().endswith(_SUFFIXES)


def _download(client: WebClient, url: str) -> bytes:
    if not may_send_token(url, client.base_url):
        raise AskwellError(f"The attached file is kept outside Slack, so I cannot read it. {PASTE_ADVICE}")
    refusal = AskwellError(f"Slack would not give me the attached file. {PASTE_ADVICE}")
    request = Request(url, headers={"Authorization": f"Bearer {client.token}"})
    try:
        with build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
            if response.headers.get_content_type() == "text/html":  # Slack's sign-in page.
                raise refusal
            return bytes(response.read(MAX_BYTES + 1))
    except HTTPError as error:
        error.close()
        if error.code >= HTTPStatus.TOO_MANY_REQUESTS:
            raise
        raise refusal from error
