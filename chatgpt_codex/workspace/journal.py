"""Recovery at start-up: after it, no workspace holds half an edit."""

from __future__ import annotations

import contextlib
import sqlite3
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.home import State
from chatgpt_codex.workspace.checkpoints.tables import AREA, TABLES, from_blob
from chatgpt_codex.workspace.tools import WorkspaceTools


def recover(state: State) -> None:
    """A workspace that cannot be put right now, as its disk is full or away, is before its next edit."""
    if not (state.home / "history").is_dir():
        return
    state.store.require(AREA, TABLES)
    for root in [from_blob(row[0]) for row in state.store.rows("SELECT DISTINCT root FROM unfinished")]:
        workspace = WorkspaceTools(state, "", Path(root))
        with contextlib.closing(workspace), contextlib.suppress(OSError, sqlite3.OperationalError, BridgeError):
            workspace.require_folder()
            workspace.history.recover()
