"""The broker around a program that confines its commands itself, as Codex does."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

from chatgpt_codex.commands.broker import open_writes
from chatgpt_codex.commands.choice import choose_backend
from chatgpt_codex.commands.hints import worded
from chatgpt_codex.commands.sandbox.access import Access
from chatgpt_codex.commands.sandbox.profile import SandboxProfile
from chatgpt_codex.commands.sandbox.write_rules import WriteRules
from chatgpt_codex.commands.writes import Writes
from chatgpt_codex.state.home import State
from chatgpt_codex.workspace.history import JobJournal


def has_broker(state: State) -> bool:
    return choose_backend(state).brokered


def watched(
    profile: SandboxProfile, stop: Callable[[str], None]
) -> contextlib.AbstractContextManager[Callable[[JobJournal], JobJournal]]:
    """`stop` is called with the reason if the owner saves a secret. Alone, it suits a program that writes nothing."""
    if sys.platform == "linux":
        from chatgpt_codex.commands.secret_watch.program import stopped_by_secrets

        return stopped_by_secrets(profile, stop)
    return contextlib.nullcontext(lambda journal: journal)


@contextlib.contextmanager
def supervised(
    state: State,
    profile: SandboxProfile,
    journal: JobJournal,
    warn: Callable[[str], None],
    stop: Callable[[str], None],
) -> Iterator[Writes]:
    """The program's writes to `profile.root` follow a command's rules, git's data aside, and go into `journal`.

    `stop` is called with the reason if the owner saves a secret meanwhile.
    """
    root = str(profile.root)
    git_data = {path: Access.READ for path in [os.path.join(root, ".git")] if os.path.lexists(path)}
    profile = profile._replace(rules={**profile.rules, **git_data}, brokered=[root])
    rules = WriteRules(profile)
    try:
        with contextlib.ExitStack() as stack:
            if has_broker(state):
                journal = stack.enter_context(watched(profile, stop))(journal)
            writes = open_writes(has_broker(state), is_confined=False)
            writes.serve(rules, journal)
            stack.callback(writes.stop)
            yield writes
    finally:
        rules.close()
        for note in worded(profile, list(rules.refusals.items())):
            warn(note)
