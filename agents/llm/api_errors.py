"""Explains the Messages API's errors in plain words, and says what to do about each."""

import re
from http import HTTPStatus
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import anthropic

Provider = Literal["anthropic", "bedrock", "vertex"]

MAX_REASON_LENGTH = 400
MODEL_WITHOUT_RETENTION = "claude-opus-5-5"

_API_NAMES = {"anthropic": "The Anthropic API", "bedrock": "Bedrock", "vertex": "Vertex AI"}
_CLOUD_ADVICE = {
    "bedrock": "check AWS_REGION, the AWS credentials and their access to the model",
    "vertex": "check CLOUD_ML_REGION, ANTHROPIC_VERTEX_PROJECT_ID and the Google credentials",
}
_RETENTION_RULE = re.compile(r"data[ _](retention|shar)", re.IGNORECASE)
_STATUS_BY_STREAM_ERROR = {
    "invalid_request_error": HTTPStatus.BAD_REQUEST,
    "validationException": HTTPStatus.BAD_REQUEST,
    "permission_error": HTTPStatus.FORBIDDEN,
    "rate_limit_error": HTTPStatus.TOO_MANY_REQUESTS,
    "throttlingException": HTTPStatus.TOO_MANY_REQUESTS,
}


def find_status(error: "anthropic.APIStatusError") -> int:
    """Return an error's HTTP status. One that came within a stream has status 200, so its type decides."""
    if error.status_code != HTTPStatus.OK:
        return error.status_code
    return _STATUS_BY_STREAM_ERROR.get(error.type or "", HTTPStatus.INTERNAL_SERVER_ERROR)


def explain_status_error(error: "anthropic.APIStatusError", provider: Provider, model: str, key: str) -> str:
    """Say why the API did not accept a request. `key` is blanked out of the API's own message."""
    api = _API_NAMES[provider]
    status = find_status(error)
    if status == HTTPStatus.UNAUTHORIZED and provider == "anthropic":
        return f"{api} refused the key. Check ANTHROPIC_API_KEY, and start askwell again."
    if status == HTTPStatus.NOT_FOUND:
        return f"{api} has no model “{model}”. Check ASKWELL_MODEL and ASKWELL_FAST_MODEL."
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return f"{api}'s rate limit was reached. Ask again in a few minutes."
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return f"{api} is overloaded or down. Ask again in a few minutes."

    reason = _find_message(error.body)
    if key:
        reason = reason.replace(key, "…")
    # After its first line, a message from AWS can quote the signed request, with the session token.
    reason = reason.strip().partition("\n")[0][:MAX_REASON_LENGTH].rstrip(". \r")
    refusal = f"{api} refused the request (status {status})" + (f": {reason}" if reason else "")
    return f"{refusal}. {_advise(status, reason, provider, model)}"


def explain_sign_in_error(error: Exception, provider: Provider) -> str:
    """Say that a cloud's client could not sign in. The error's text is left out, as it may quote credentials."""
    return (
        f"Signing in to {_API_NAMES[provider]} failed ({type(error).__name__}). "
        f"Install the {provider} extra, and {_CLOUD_ADVICE[provider]}."
    )


def _advise(status: int, reason: str, provider: Provider, model: str) -> str:
    if _RETENTION_RULE.search(reason):
        setting = "data sharing with Anthropic" if provider == "vertex" else "data retention"
        return (
            f"{model} can be used only if prompts and replies are kept for 30 days. Turn on {setting}, "
            f"or set ASKWELL_MODEL to a model without that rule, such as {MODEL_WITHOUT_RETENTION}."
        )
    if status not in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return "If it happens again, run `askwell doctor`."
    if provider == "anthropic":
        return "Check that the key's workspace has access to the model."
    return f"To fix it, {_CLOUD_ADVICE[provider]}."


def _find_message(body: object) -> str:
    """Find the message in an error's body, which each provider shapes in its own way. A web page has none."""
    if isinstance(body, list) and body:
        return _find_message(body[0])
    if isinstance(body, dict):
        return _find_message(body.get("error") or body.get("message") or body.get("Message"))
    return body if isinstance(body, str) and not body.startswith("<") else ""
