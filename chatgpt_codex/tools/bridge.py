"""The bridge, which runs the tools. Every call of every protocol is checked, run and logged by its `invoke`."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n.spelling import program, spell, spelling_note
from chatgpt_codex.limits import CALL_SECONDS
from chatgpt_codex.state.config import Config
from chatgpt_codex.state.database import unknown_id
from chatgpt_codex.state.home import State
from chatgpt_codex.state.lazy import lazy
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.state.workspaces import root_of
from chatgpt_codex.tools.call import Call, Caller, Reply
from chatgpt_codex.tools.call_log import LoggedCall
from chatgpt_codex.tools.call_threads import CallRequest, CallThreads
from chatgpt_codex.tools.catalog import all_tools, core_tools, find_tool, tool_named
from chatgpt_codex.tools.chats import Chats
from chatgpt_codex.tools.tool import NO_COMMANDS_ADVICE, READ_ONLY_ADVICE, Result, Tool
from chatgpt_codex.workspace.workspace import WorkspaceTools

if TYPE_CHECKING:
    from chatgpt_codex.commands.executor import CommandExecutor
    from chatgpt_codex.planner.planner import Planner

_ADVICE = ("note", "notes", "next_step", "problems")
"""The fields of results that are our own words, which may name our commands."""


class Invoker(Protocol):
    """Whatever answers a server's tool calls: a `Bridge`, or a relay's `Forwarder`."""

    def tools(self) -> list[Tool]: ...

    def invoke(self, config: Config, caller: Caller, name: str, arguments: object) -> Reply: ...


class Bridge:
    """This machine's `Invoker`. It owns what outlives a call: the workspaces, the executor and the planner."""

    def __init__(self, state: State, call_seconds: float = CALL_SECONDS) -> None:
        self.state = state
        self._threads = CallThreads(call_seconds)
        self.chats = Chats(state.store)
        self._cleanup = contextlib.ExitStack()
        self._lock = threading.Lock()
        self._workspaces: dict[tuple[str, str], WorkspaceTools] = {}

    def tools(self) -> list[Tool]:
        from chatgpt_codex.codex.install import find_codex

        return all_tools() if find_codex(self.state) else core_tools()

    def invoke(self, config: Config, caller: Caller, name: str, arguments: object) -> Reply:
        # An unknown name is refused later, where that is logged.
        request = CallRequest(caller, name, arguments, (tool := tool_named(name)) is not None and tool.writes)
        return self._threads.answer(request, functools.partial(self._invoke, config, caller, name, arguments))

    def _invoke(self, config: Config, caller: Caller, name: str, arguments: object, deadline: float) -> Reply:
        with LoggedCall(self.state.audit_log, config.token, caller.name, name, arguments) as logged:
            tool = find_tool(name)
            checked = tool.check(caller.scope, arguments)
            logged.workspace = self._workspace_of(config, caller, tool, checked)
            checked.pop("workspace", None)
            with contextlib.suppress(BridgeError):
                logged.redact = self.workspace(config, logged.workspace).redactor(scan=False)
            call = Call(self, caller, config, logged.workspace, deadline, [], bytearray())
            logged.result = {"workspace": call.workspace_name, **_run(tool, call, checked)}
            self.chats.record_work(caller, tool, call.workspace_name)
        return Reply(logged.result, tuple(call.images), bytes(call.payload))

    def workspace(self, config: Config, name: str) -> WorkspaceTools:
        key = (name, config.workspaces.get(name, ""))
        if key not in self._workspaces:
            root = root_of(config, name)
            with self._lock:
                # `config` may be older than a workspace that another call is using.
                shared = self.state.config.read().workspaces
                for stale in [known for known in self._workspaces if shared.get(known[0]) != known[1]]:
                    self._workspaces.pop(stale).close()
                if key not in self._workspaces:
                    self._workspaces[key] = WorkspaceTools(self.state, name, root)
        workspace = self._workspaces[key]
        workspace.require_folder()
        return workspace

    @lazy
    def executor(self) -> CommandExecutor:
        from chatgpt_codex.commands.executor import CommandExecutor

        return self._cleanup.enter_context(contextlib.closing(CommandExecutor(self.state)))

    @lazy
    def planner(self) -> Planner:
        from chatgpt_codex.planner.planner import Planner

        return self._cleanup.enter_context(contextlib.closing(Planner(self.state, self.executor, self.workspace)))

    def close(self) -> None:
        """End every process that the bridge started."""
        self._threads.close()
        self._cleanup.close()
        for workspace in list(self._workspaces.values()):
            workspace.close()

    def _workspace_of(self, config: Config, caller: Caller, tool: Tool, arguments: Mapping[str, Any]) -> str:
        named = arguments.get("workspace")
        located = tool.traits.locate(self, arguments) if tool.traits.locate else None
        if located is not None and not caller.reaches(located):
            raise unknown_id()
        if located is not None and named not in (None, located):
            raise BridgeError("invalid_arguments", f"That belongs to the workspace `{located}`; leave `workspace` out.")
        known = [name for name in config.workspaces if caller.reaches(name)]
        named = named if located is None else located
        return self.chats.choose(caller, named, known, config.active_workspace, tool)


def _run(tool: Tool, call: Call, arguments: Mapping[str, Any]) -> Result:
    if tool.writes and not tool.traits.moves_chat:
        _require_permission(tool, call)
    try:
        result = tool.function(call, **arguments)
    except BridgeError as error:
        # What is missing here may be in another workspace.
        where = f"\n[workspace: {call.workspace_name}; shared: {', '.join(call.shared)}]" * (len(call.shared) != 1)
        if more := spelling_note(error.message) + where:
            raise BridgeError(error.code, error.message + more) from error
        raise
    return {**result, **{key: _spelled(result[key]) for key in _ADVICE if key in result}}


def _spelled(advice: str | list[str]) -> str | list[str]:
    return spell(advice) if isinstance(advice, str) else [spell(line) for line in advice]


def _require_permission(tool: Tool, call: Call) -> None:
    allowed = call.allowed
    if not allowed.write or (tool.effect is Effect.EXECUTE and not allowed.execute):
        problem, switch = ("does not allow commands", "execute") if allowed.write else ("is read-only", "write")
        raise BridgeError(
            "permission_denied",
            f"The workspace `{call.workspace_name}` {problem}. Only its owner can change that, with "
            f"`{program()} authorize --workspace {call.workspace_name} --allow {switch}`. "
            + (NO_COMMANDS_ADVICE if allowed.write else READ_ONLY_ADVICE),
        )
