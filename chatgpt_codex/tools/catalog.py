"""The list of tools. Their modules are imported on first use, which keeps start-up short."""

from __future__ import annotations

import functools
from collections.abc import Callable

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n.spelling import spell
from chatgpt_codex.tools.schema import suggest
from chatgpt_codex.tools.tool import READ_ONLY_ADVICE, Tool

INSTRUCTIONS = (
    "You work on the user's local project. Calls are slow, so use three. "
    "1) workspace_status (it has any unfinished work), or search_text with several queries. "
    "2) read_file with all you need in `files`. "
    "3) exec_command with both `patch` and the test command. "
    "With each change send `note`: the goal and next step. "
    "A refused patch shows the current lines: just retry. "
    "undo_changes restores files, not commits. read_git reads git. "
    "With no tool that writes, give the user a patch for `chatgpt-codex apply`."
)
"""How a model should work. ChatGPT keeps the first 512 characters."""
_READ_ONLY_INSTRUCTIONS = (
    "You may read the user's local project, but not write or run commands. Calls are slow, so use few. "
    "1) workspace_status, or search_text with several queries. "
    "2) read_file with all you need in `files`. "
    f"{READ_ONLY_ADVICE} Its diff of main...HEAD gives a branch's commits and changes."
)


def instructions_for(read_only: bool) -> str:
    return spell(_READ_ONLY_INSTRUCTIONS if read_only else INSTRUCTIONS)


def core_tools() -> list[Tool]:
    from chatgpt_codex.tools import access, card, commands, edit, files, git, pages, read, search, status

    return _declared_in(status, read, search, git, edit, commands, pages, access, card, files)


def planner_tools() -> list[Tool]:
    from chatgpt_codex.tools import planner

    return _declared_in(planner)


def all_tools() -> list[Tool]:
    return core_tools() + planner_tools()


def tool_named(name: str) -> Tool | None:
    groups = (_read_tools, core_tools, planner_tools)
    return next((_by_name(group)[name] for group in groups if name in _by_name(group)), None)


def find_tool(name: str) -> Tool:
    if tool := tool_named(name):
        return tool
    hint = suggest(name, [tool.name for tool in all_tools()])
    raise BridgeError("unknown_tool", f"No tool is named `{name[:80]}`.{hint}")


@functools.cache
def _by_name(group: Callable[[], list[Tool]]) -> dict[str, Tool]:
    return {tool.name: tool for tool in group()}


def _read_tools() -> list[Tool]:
    """These need no status, history or sandbox, and so the fewest imports."""
    from chatgpt_codex.tools import read, search

    return _declared_in(read, search)


def _declared_in(*modules: object) -> list[Tool]:
    return [member for module in modules for member in vars(module).values() if isinstance(member, Tool)]
