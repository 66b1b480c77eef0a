"""One workspace's parts, wired together. Making them reads no file and starts nothing."""

from __future__ import annotations

from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.home import State
from chatgpt_codex.workspace.history import History
from chatgpt_codex.workspace.inventory import Inventory
from chatgpt_codex.workspace.paths import PathSandbox
from chatgpt_codex.workspace.search import Searcher
from chatgpt_codex.workspace.status.overview import Overview


class WorkspaceTools:
    def __init__(self, state: State, name: str, root: Path) -> None:
        self.name = name
        self.root = root
        self.paths = PathSandbox(root, state.private_paths, lambda: state.permissions.read().of(name))
        self.inventory = Inventory(self.paths)
        self.searcher = Searcher(self.paths, self.inventory, state)
        self.overview = Overview(self.paths, self.inventory)
        self.history = History(self.paths, self.inventory, state)

    def require_folder(self) -> None:
        if not self.root.is_dir():
            raise BridgeError("workspace_missing", phrase("workspace.missing", name=self.name))

    def close(self) -> None:
        self.history.close()
        self.searcher.close()
        self.inventory.close()
