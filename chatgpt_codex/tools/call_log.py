"""The audit log's entry for one call, made whichever way the call ends."""

from __future__ import annotations

import time
from collections.abc import Mapping

from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.state.audit_log import AuditEntry, AuditLog
from chatgpt_codex.tools.tool import CHECKPOINT_FIELDS, Result
from chatgpt_codex.workspace.redaction import Redactor

QUOTING_ARGUMENTS = ("command", "query", "queries")
"""These say what a call is about, but can quote a file. So only the machine that runs the call logs them."""
_TARGETS = (*QUOTING_ARGUMENTS, "path", "files", "pattern", "name", *CHECKPOINT_FIELDS)
_TARGET_LENGTH = 200
# A secret that starts in what is logged must end in what is redacted.
_REDACTED_LENGTH = 8192


class LoggedCall:
    """A context that logs the call inside it, and turns a failure of the disk or the store into a `BridgeError`."""

    def __init__(self, audit_log: AuditLog, token: str, client: str, tool: str, arguments: object) -> None:
        self._audit_log = audit_log
        self.redact = Redactor(token)
        """It gives way to the workspace's own once the call has one."""
        self._client = client
        self._tool = tool
        self._arguments = arguments if isinstance(arguments, dict) else {}
        self._started = time.perf_counter()
        self.workspace = ""
        self.result: Result = {}

    def __enter__(self) -> LoggedCall:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        failure = as_bridge_error(error) if isinstance(error, (BridgeError, OSError)) else None
        outcome = "ok" if error is None else failure.code if failure else "internal_error"
        target = _target(self._arguments) or ", ".join(self.result.get("changed_files", ())[:20])
        milliseconds = round((time.perf_counter() - self._started) * 1000, 2)
        # A call has a workspace only once its tool's name has been found.
        tool, target = self._tool if self.workspace else self._clean(self._tool), self._clean(target)
        entry = AuditEntry(time.time(), self._client, self.workspace, tool, target, outcome, milliseconds)
        self._audit_log.record(entry)
        if failure is not None and failure is not error:
            raise failure from error

    def _clean(self, text: str) -> str:
        # Only a command's first line: a here-document is file content.
        line = self.redact(text[:_REDACTED_LENGTH].strip().partition("\n")[0])
        return line[:_TARGET_LENGTH].encode(errors="replace").decode()


def _target(arguments: Mapping[str, object]) -> str:
    for key in (*_TARGETS, *(key for key in arguments if key.endswith("_id"))):
        value = arguments.get(key)
        if isinstance(value, list):
            value = ", ".join(str(item.get("path") if isinstance(item, dict) else item) for item in value[:20])
        if value and isinstance(value, str):
            return value
    return ""
