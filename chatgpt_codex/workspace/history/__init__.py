"""Atomic edits, checkpoints and undo."""

from chatgpt_codex.workspace.fs.content import Content
from chatgpt_codex.workspace.history.patch_folder import locate_patch
from chatgpt_codex.workspace.history.records import (
    BRIDGE,
    OWNER,
    Author,
    Checkpoint,
    EditResult,
    FileChange,
    JobJournal,
    Recording,
    Writer,
)

__all__ = [
    "BRIDGE",
    "OWNER",
    "Author",
    "Checkpoint",
    "Content",
    "EditResult",
    "FileChange",
    "JobJournal",
    "Recording",
    "Writer",
    "locate_patch",
]
