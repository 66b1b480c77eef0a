"""The dependencies that are installed inside a workspace, which a planner's worktree borrows."""

from __future__ import annotations

import os
from pathlib import Path

from chatgpt_codex.workspace.inventory import Inventory


def installed_folders(root: Path, inventory: Inventory) -> list[str]:
    """Each `node_modules` and virtual environment, at any depth, as a relative path. One may be a link."""
    inventory.listing()
    # Of an environment that no ignore file names, the inventory sets aside each entry rather than the folder.
    ignored = {path.removesuffix("/pyvenv.cfg") for path in inventory.ignored()}
    return sorted(
        path
        for path in ignored
        if os.path.isfile(f"{root}/{path}/pyvenv.cfg")
        or (path.rpartition("/")[2] == "node_modules" and os.path.isdir(f"{root}/{path}"))
    )
