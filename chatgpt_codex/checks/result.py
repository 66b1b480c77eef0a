"""The result of one step of `doctor`, `verify`, `api-smoke` or `builder doctor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

from chatgpt_codex.errors import BridgeError


class CheckResult(NamedTuple):
    """What one step of a check found."""

    name: str
    state: Literal["ok", "note", "failed"]
    detail: str = ""
    """What was seen and, unless all is well, the cure."""


def attempt(name: str, step: Callable[[], str], otherwise: Literal["note", "failed"] = "failed") -> CheckResult:
    """The result of a step that returns what it saw, or raises what is wrong."""
    try:
        return CheckResult(name, "ok", step())
    except BridgeError as error:
        return CheckResult(name, otherwise, error.message)


def require(holds: bool, otherwise: str) -> None:
    """Fail the step unless it `holds`."""
    if not holds:
        raise BridgeError("check_failed", otherwise)


def optional(name: str, found: object, without: str) -> CheckResult:
    """The result of looking for something that the bridge can do without."""
    return CheckResult(name, "ok", str(found)) if found else CheckResult(name, "note", without)
