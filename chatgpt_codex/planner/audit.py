"""What a step really changed, whatever Codex says of it and however its turn ended. Its bounds are enforced here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from chatgpt_codex.codex.evidence import Evidence
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.planner.records import Changes, Step, Task
from chatgpt_codex.planner.sites import Site
from chatgpt_codex.workspace.globs import Globs
from chatgpt_codex.workspace.paths import PathSandbox

DIFF = "changes.diff"
UNDONE_DIFF = "undone.diff"


class PathLimits:
    """The paths that a task may change. A file system may ignore letter case, so what is forbidden does too."""

    def __init__(self, task: Task) -> None:
        for pattern in task.allowed_paths + task.forbidden_paths:
            if ".." in pattern.split("/") or re.match(r"[A-Za-z]:|.*\\\w", pattern):
                message = f"The pattern `{pattern}` must be relative to the workspace, with `/` between its parts."
                raise BridgeError("invalid_arguments", message)
        self._allowed = Globs(task.allowed_paths or ["."])
        self._forbidden = Globs(task.forbidden_paths, ignore_case=True)

    def trespasses(self, paths: Sequence[str], workspace: PathSandbox) -> list[str]:
        return [
            path
            for path in paths
            if not self._allowed.matches(path) or self._forbidden.matches(path) or _is_protected(path, workspace)
        ]


class Audit(NamedTuple):
    changes: Changes
    """What remains."""
    undone: list[str]


def audit(site: Site, workspace: PathSandbox, step: Step, evidence: Evidence) -> Audit:
    changes = site.changes(step)
    trespasses = PathLimits(step.task).trespasses(changes.files, workspace)
    if trespasses:
        evidence.add(UNDONE_DIFF, changes.diff)
        changes = site.undo(step, trespasses)
    evidence.add(DIFF, changes.diff)
    return Audit(changes, trespasses)


def _is_protected(path: str, workspace: PathSandbox) -> bool:
    try:
        workspace.require_writable(path)
    except BridgeError:
        return True
    return False
