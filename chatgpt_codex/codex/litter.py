"""What Codex's Linux sandbox leaves in a project when it is ended during a command."""

from __future__ import annotations

import contextlib
from pathlib import Path

# To keep a command from creating one of these, the sandbox mounts over an empty folder of that name.
_MOUNT_POINTS = (".agents", ".aws", ".codex", ".git")


def clear_mount_points(root: Path) -> None:
    """Only an empty folder is ever removed."""
    for name in _MOUNT_POINTS:
        with contextlib.suppress(OSError):
            (root / name).rmdir()
