"""`changes`, `undo` and `apply`: the edit tools, for the owner. They work with or without a running bridge.

`log`: the calls that arrived.
"""

from __future__ import annotations

import contextlib
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import BinaryIO

from chatgpt_codex.cli.parser import Command, count
from chatgpt_codex.cli.terminal import Terminal, entry_line
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.config import format_time
from chatgpt_codex.tools.notes import Notes
from chatgpt_codex.workspace.fs import codec_of
from chatgpt_codex.workspace.history import OWNER, Checkpoint, EditResult
from chatgpt_codex.workspace.workspace import WorkspaceTools

MAX_PATCH_BYTES = 64 << 20


def register(root: Command) -> None:
    log = root.command("log", "log.help", _log, json=True, path=True)
    log.option("-n", "--limit", help="log.limit", type=count, default=50, metavar="N")
    log.option("--all", help="log.all", action="store_true")
    changes = root.command("changes", "edit.help_changes", _changes, json=True, path=True)
    changes.option("--since", help="edit.help_since", metavar="CHECKPOINT")
    changes.option("-n", "--limit", help="edit.help_limit", type=count, default=20, metavar="N")
    undo = root.command("undo", "edit.help_undo", _undo, json=True, path=True)
    undo.option("checkpoint", help="edit.help_checkpoint", nargs="?", metavar="CHECKPOINT")
    undo.option("--paths", help="edit.help_paths", nargs="+", default=[], metavar="PATH")
    apply = root.command("apply", "edit.help_apply", _apply, json=True, path=True)
    apply.option("file", help="edit.help_file", nargs="?", default="-", metavar="FILE")
    apply.option("--encoding", help="edit.help_encoding", metavar="NAME")


def _workspace(terminal: Terminal) -> contextlib.closing[WorkspaceTools]:
    return contextlib.closing(WorkspaceTools(terminal.state, *terminal.project()))


def _changes(terminal: Terminal) -> None:
    with _workspace(terminal) as workspace:
        history, notes = workspace.history, Notes(terminal.state.store, workspace.root)
        changes = history.changes(OWNER, terminal.args.since, budget=None)
        checkpoints = history.checkpoints(terminal.args.limit)
        recovery = history.recovery_commands([commit for checkpoint in checkpoints for commit in checkpoint.dropped])
    listed = [
        {**each._asdict(), "time": format_time(each.time), "note": notes.reason_for(each.id)} for each in checkpoints
    ]
    lines: list[str] = [] if checkpoints else [phrase("edit.no_checkpoints")]
    for row, entry in zip(terminal.table(list(map(_row, checkpoints))), listed):
        lines += [row, phrase("edit.note", note=entry["note"])] if entry["note"] else [row]
    if recovery:
        lines += ["", phrase("edit.recover_commits"), *("  " + _as_typed(words) for words in recovery)]
    if changes.diff:
        lines += ["", phrase("edit.diff_since", checkpoint=changes.since), changes.diff.removesuffix("\n")]
    terminal.report({"since": changes.since, "diff": changes.diff, "checkpoints": listed, "recover": recovery}, lines)


def _as_typed(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _row(checkpoint: Checkpoint) -> list[str]:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(checkpoint.time))
    files = phrase("edit.files_undone" if checkpoint.undone else "edit.files", count=checkpoint.files)
    return [checkpoint.id, when, checkpoint.author, files, checkpoint.label]


def _undo(terminal: Terminal) -> None:
    with _workspace(terminal) as workspace:
        _report(terminal, workspace.history.undo(OWNER, terminal.args.checkpoint, terminal.args.paths))


def _apply(terminal: Terminal) -> None:
    if terminal.args.file == "-":
        if terminal.interactive:
            terminal.warn(phrase("edit.paste"))
        patch = _read(sys.stdin.buffer)
    else:
        with Path(terminal.args.file).expanduser().open("rb") as file:
            patch = _read(file)
    with _workspace(terminal) as workspace:
        _report(terminal, workspace.history.apply_patch(OWNER, patch, terminal.args.encoding))


def _read(source: BinaryIO) -> str:
    data = source.read(MAX_PATCH_BYTES + 1)
    if len(data) > MAX_PATCH_BYTES:
        raise BridgeError("too_large", phrase("edit.patch_too_large", limit=MAX_PATCH_BYTES >> 20))
    return codec_of(data).decode(data)


def _report(terminal: Terminal, outcome: EditResult) -> None:
    lines = [*outcome.notes]
    if outcome.changed_files:
        lines += [phrase("edit.changed"), *("  " + path for path in outcome.changed_files)]
        lines.append(phrase("edit.how_to_undo", checkpoint=outcome.checkpoint))
    terminal.report(outcome._asdict(), lines)


def _log(terminal: Terminal) -> None:
    workspace = None if terminal.args.all else terminal.project()[0] or None
    entries = terminal.state.audit_log.recent(terminal.args.limit, workspace)
    calls = [{**entry._asdict(), "time": format_time(entry.time)} for entry in entries]
    terminal.report({"calls": calls}, [entry_line(e, "%Y-%m-%d %H:%M:%S") for e in entries] or [phrase("log.empty")])
