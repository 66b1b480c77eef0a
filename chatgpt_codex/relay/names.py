"""The names of teams, machines and tokens follow the rule for workspaces. None holds a `/`, which joins them."""

from __future__ import annotations

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.workspaces import NAME


def checked(name: str) -> str:
    if not NAME.fullmatch(name):
        raise BridgeError("invalid_name", phrase("state.invalid_name", name=name))
    return name


def team_name(text: str) -> str:
    """For a command line's option. The team that everything belongs to by default has no name."""
    if text and not NAME.fullmatch(text):
        raise ValueError(text)
    return text
