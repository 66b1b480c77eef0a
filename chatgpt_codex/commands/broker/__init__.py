"""The write broker, which on Linux makes a command's writes for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from chatgpt_codex.commands.backends.seccomp import is_supported
from chatgpt_codex.commands.writes import DIRECT, Writes


def broker_works(trial: Callable[[], bool]) -> bool:
    """Whether this system has a broker, and `trial` passes under it."""
    if sys.platform == "linux" and is_supported() and os.environ.get("CHATGPT_CODEX_BROKER") != "off":
        from chatgpt_codex.commands.broker.broker import is_available

        return is_available(trial)
    return False


def open_writes(brokered: bool, is_confined: bool = True) -> Writes:
    if sys.platform == "linux" and brokered:
        from chatgpt_codex.commands.broker.broker import Broker

        return Broker(is_confined)
    return DIRECT
