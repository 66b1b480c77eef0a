"""The names of teams, machines, tokens and workspaces. None holds a `/`, which joins them into ids."""

from __future__ import annotations

import re

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase

_NAME = r"\w[\w.-]{0,63}"


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None


def checked(name: str) -> str:
    if not is_name(name):
        raise BridgeError("invalid_name", phrase("state.invalid_name", name=name))
    return name


def team_name(text: str) -> str:
    """For a command line's option. The team that everything belongs to by default has no name."""
    if text and not is_name(text):
        raise ValueError(text)
    return text
