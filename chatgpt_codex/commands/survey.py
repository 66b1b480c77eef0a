"""What a command must be kept from. Whatever was guarded once stays guarded for as long as it exists.

The inventory alone would not do: a command could close a folder, or dress it up as installed packages, so that the
next survey overlooks the secrets in it.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from chatgpt_codex.commands.scratch import Scratch
from chatgpt_codex.state.document import Document, Fields
from chatgpt_codex.workspace.inventory import Guarded
from chatgpt_codex.workspace.tools import WorkspaceTools


def survey(workspace: WorkspaceTools, scratch: Scratch, root: Path) -> Guarded:
    """Under `root`: the workspace's folder, or a work tree, which as a copy of it holds the same names."""
    document = Document(scratch.temp.with_name("guarded.json"), _parse)
    remembered, found = document.read(), workspace.inventory.guarded()
    if found != remembered:
        lost = Guarded(*(_existing(workspace.root, set(old) - set(new)) for old, new in zip(remembered, found)))
        secrets = tuple(n for n in lost.secrets if workspace.paths.is_hidden(n, os.path.isdir(workspace.root / n)))
        found = Guarded(*(tuple(sorted(old + new)) for old, new in zip(lost._replace(secrets=secrets), found)))
    if found != remembered:
        # A full disk must not stop the command that could free it.
        with contextlib.suppress(OSError), document.edit() as raw:
            raw.update(found._asdict())
    return found if root == workspace.root else Guarded(*(_existing(root, set(names)) for names in found))


def _parse(fields: Fields) -> Guarded:
    return Guarded(*map(fields.texts, Guarded._fields))


def _existing(root: Path, names: set[str]) -> tuple[str, ...]:
    return tuple(name for name in sorted(names) if _exists(root, name))


def _exists(root: Path, name: str) -> bool:
    """A closed folder on the way is opened again, as the command could do that too."""
    for folder in (root / parent for parent in reversed(Path(name).parents)):
        if folder.is_symlink() or not folder.is_dir():
            return False
        if not os.access(folder, os.R_OK | os.X_OK):
            with contextlib.suppress(PermissionError):
                folder.chmod(folder.stat().st_mode | 0o500)
        if not os.access(folder, os.X_OK):
            return False
    return os.path.lexists(root / name)
