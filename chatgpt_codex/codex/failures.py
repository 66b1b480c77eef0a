"""Why Codex did not do its work. Each cause is a `BridgeError` code, whose message names the next step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase

_LONGEST_DETAIL = 1000
_BY_NAME = {
    "unauthorized": "logged_out",
    "usageLimitExceeded": "out_of_quota",
    "sessionBudgetExceeded": "out_of_quota",
    "apiKeySpendLimitExceeded": "out_of_quota",
    "projectSpendLimitExceeded": "out_of_quota",
    "organizationSpendLimitExceeded": "out_of_quota",
    "rateLimitExceeded": "overloaded",
    "serverOverloaded": "overloaded",
    "flexUnavailable": "overloaded",
    "policyCapacityUnavailable": "overloaded",
    "internalServerError": "overloaded",
    "contextWindowExceeded": "context_full",
    "httpConnectionFailed": "unreachable",
    "responseStreamConnectionFailed": "unreachable",
    "responseStreamDisconnected": "unreachable",
    "responseTooManyFailedAttempts": "unreachable",
}
_BY_REFUSAL = {"active writer": "thread_busy", "no rollout found": "thread_lost"}


def failure(cause: str, detail: str = "") -> BridgeError:
    return BridgeError(f"codex_{cause}", phrase(f"codex.{cause}", detail=detail[:_LONGEST_DETAIL]))


def refusal(message: str) -> BridgeError:
    """For an error reply. They all have one JSON-RPC code, so only the text tells them apart."""
    return failure(next((cause for words, cause in _BY_REFUSAL.items() if words in message), "refused"), message)


def turn_failure(error: Mapping[str, Any]) -> BridgeError:
    """For a turn's `error`, whose `codexErrorInfo` is a name, or a name with an HTTP status."""
    info = error.get("codexErrorInfo") or "other"
    name = info if isinstance(info, str) else next(iter(info))
    status = None if isinstance(info, str) else info[name].get("httpStatusCode")
    return failure(_cause(name, status, error["message"]), error["message"])


def _cause(name: str, status: int | None, message: str) -> str:
    if status == 401:
        return "logged_out"
    if status:
        return "overloaded" if status in (408, 429) or status >= 500 else "rejected"
    # These two arrive as `other`.
    if message.startswith("stream disconnected"):
        return "unreachable"
    if message.startswith("Missing environment variable"):
        return "logged_out"
    return _BY_NAME.get(name, "rejected")
