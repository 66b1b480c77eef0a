"""One workspace with its parts, each made on first use, and the recovery of edits that a crash left half done."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.state.lazy import lazy
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.redaction import Redactor

if TYPE_CHECKING:
    from chatgpt_codex.workspace.granted_values import GrantedValues
    from chatgpt_codex.workspace.history.history import History
    from chatgpt_codex.workspace.inventory.inventory import Inventory
    from chatgpt_codex.workspace.revisions.reader import GitReader
    from chatgpt_codex.workspace.search.search import Searcher
    from chatgpt_codex.workspace.status.status import StatusReader


class WorkspaceTools:
    def __init__(self, state: State, name: str, root: Path) -> None:
        self.name = name
        self.root = root
        self.paths = PathSandbox.of(state, name, root)
        self._state = state
        self._closing = contextlib.ExitStack()

    @lazy
    def inventory(self) -> Inventory:
        from chatgpt_codex.workspace.inventory.inventory import Inventory

        return self._closing.enter_context(contextlib.closing(Inventory(self.paths)))

    @lazy
    def searcher(self) -> Searcher:
        from chatgpt_codex.workspace.search.search import Searcher

        return self._closing.enter_context(contextlib.closing(Searcher(self.paths, self.inventory, self._state)))

    @lazy
    def overview(self) -> StatusReader:
        from chatgpt_codex.workspace.status.status import StatusReader

        return StatusReader(self.paths, self.inventory)

    @lazy
    def revisions(self) -> GitReader:
        from chatgpt_codex.workspace.revisions.reader import GitReader

        return GitReader(self.paths)

    @lazy
    def history(self) -> History:
        from chatgpt_codex.workspace.history.history import History

        history = History(self.paths, self.inventory, self._state.store, self._state.folder("history"))
        return self._closing.enter_context(contextlib.closing(history))

    @lazy
    def _granted(self) -> GrantedValues:
        from chatgpt_codex.workspace.granted_values import GrantedValues

        return GrantedValues(self.paths, lambda: self._state.permissions.read().of(self.name).secrets)

    def redactor(self, scan: bool = True) -> Redactor:
        """Without `scan` it is quick, and knows only the nested repositories that an earlier scan found."""
        if scan:
            self.paths.credentials.watch(self.inventory.protected().repositories)
            self._granted.find(self.inventory)
        return Redactor(self._state.config.read().token, lambda: self.paths.credentials.read() | self._granted.read())

    def require_folder(self) -> None:
        if not self.root.is_dir():
            raise BridgeError("workspace_missing", phrase("workspace.missing", name=self.name))

    def close(self) -> None:
        self._closing.close()


def recover(state: State) -> None:
    """Settle every unfinished edit. One whose disk is full or away is settled before its workspace's next edit."""
    rows = state.store.rows
    # Most starts find none, and need not import history.
    if not (state.home / "history").is_dir() or not rows("SELECT 1 FROM sqlite_master WHERE name = 'unfinished'"):
        return
    for (root,) in rows("SELECT DISTINCT root FROM unfinished"):
        from chatgpt_codex.workspace.history.store import from_blob

        workspace = WorkspaceTools(state, "", Path(from_blob(root)))
        with contextlib.closing(workspace), contextlib.suppress(OSError, BridgeError):
            workspace.require_folder()
            workspace.history.recover()
