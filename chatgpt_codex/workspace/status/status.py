"""Gathering a project's summary for `workspace_status`."""

from __future__ import annotations

import threading
import time

from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.git.repository import find_repository
from chatgpt_codex.workspace.inventory.inventory import Inventory
from chatgpt_codex.workspace.status import project, tree
from chatgpt_codex.workspace.status.git_state import GitStatus
from chatgpt_codex.workspace.status.results import ProjectSummary

_SHOWN_FILES = 15
_SPARE_SECONDS = 25
"""What counting files leaves of a call's time, for git."""
_STILL_COUNTING = "\n(Files are still being counted, so there may be more. Call again to see the rest.)"
_MOST_INSTRUCTION_FILES = 5
_NESTED_INSTRUCTIONS = tuple("/" + name for name in project.INSTRUCTION_FILES)


class StatusReader:
    """Makes one workspace's summary. Any thread may call."""

    def __init__(self, paths: PathSandbox, inventory: Inventory) -> None:
        self._paths = paths
        self._inventory = inventory
        self._git = GitStatus(paths.root, _SHOWN_FILES)
        self._lock = threading.Lock()
        self._generation: int | None = None
        self._ignored: set[str] = set()
        self._files: list[str] = []
        self._tree = ""
        self._nested_instructions: list[str] = []

    def read(self, deadline: float) -> ProjectSummary:
        with self._lock:
            git = self._git.read(self._paths.rules(), self._catch_up(deadline - _SPARE_SECONDS))
            count, nested = len(self._files), self._nested_instructions
            drawing = self._tree + (_STILL_COUNTING if self._generation is None else "")
        environment = project.virtual_environment(str(self._paths.root))
        return {
            "file_count": count,
            "tree": drawing,
            "git": git,
            "instructions": project.instructions(self._paths),
            "more_instructions": nested,
            "skills": project.skills(self._paths),
            "install_command": project.likely_install_command(self._paths, environment is not None),
            "test_command": project.likely_test_command(self._paths, environment is not None),
            "scripts": project.scripts(self._paths),
            "virtual_environment": environment,
        }

    def uncommitted(self, paths: list[str]) -> list[str]:
        with self._lock:
            return self._git.uncommitted(paths)

    def head_moved_after(self, moment: float) -> bool:
        repository = find_repository(self._paths.root)
        try:
            return repository is not None and (repository.git_dir / "logs" / "HEAD").stat().st_mtime > moment
        except OSError:
            return False

    def _catch_up(self, deadline: float) -> set[str] | None:
        """The files that were edited since the last call; None if files came or went, or git's rules changed."""
        inventory, files, ignored = self._inventory, self._files, self._ignored
        if not inventory.catch_up(deadline):
            self._generation = None
            self._set_files(inventory.listing(time.monotonic() + 1).paths)
            return None
        since, self._generation, self._ignored = self._generation, inventory.generation, inventory.ignored()
        changed = None if since is None else inventory.changed_since(since)
        if changed is None or changed:
            self._set_files(inventory.listing().paths)
        if changed is None or self._files is not files or self._ignored != ignored:
            return None
        same_rules = not any(path.endswith((".gitignore", ".gitattributes")) for path in changed)
        return changed if same_rules and all(map(inventory.stat_key, changed)) else None

    def _set_files(self, files: list[str]) -> None:
        """The inventory gives the same list until a file comes or goes."""
        if files is not self._files:
            nested = (escape_invalid_bytes(path) for path in files if path.endswith(_NESTED_INSTRUCTIONS))
            self._nested_instructions = sorted(nested, key=len)[:_MOST_INSTRUCTION_FILES]
            self._files, self._tree = files, tree.draw(files)
