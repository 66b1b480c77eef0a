"""Which changes an undo means, and what it must write. It never overwrites what was changed afterwards.

A plain undo, one without `paths`, takes back only changes whose author is known. It lists the others, once, and the
next plain undo goes on to the checkpoint before. It does not get past a checkpoint that moved git's HEAD, nor past
one with unsaved files until that one is named.
"""

from __future__ import annotations

import os
import posixpath
import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.workspace.fs.content import Change, Version, all_folders_above, is_file, is_folder
from chatgpt_codex.workspace.fs.paths import PathSandbox, check_path
from chatgpt_codex.workspace.fs.secrets import is_git_data, is_tool_setting
from chatgpt_codex.workspace.fs.settings import SettingKind, is_bare_repository_setting, setting_kind
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.git import refused_keys
from chatgpt_codex.workspace.history.changeset import ChangeSet, listed_paths
from chatgpt_codex.workspace.history.kept import lost_references
from chatgpt_codex.workspace.history.recording import git_head
from chatgpt_codex.workspace.history.recording.lost_commits import dropped_notes
from chatgpt_codex.workspace.history.store import CheckpointStore, id_of, unsaved_by

_LISTED = 20
_OWN = "author = coalesce(?, author) AND kind != 'undo'"
# What is saved while a server runs is passed over, or no edit made beside it could be undone without its name.
_NEXT = (
    f"{_OWN} AND NOT passed AND (unsaved != '' OR ((files OR dropped != '') AND NOT undone)) "
    "AND NOT (doubtful AND span IN (SELECT id FROM spans))"
)


class UndoPlan(NamedTuple):
    covers: list[str] | None
    """The paths that it takes back. None stands for the whole checkpoint."""
    notes: list[str]
    passes: bool
    """Whether later plain undos pass over what is left of the checkpoint."""


class Undo:
    """One undo. Its plan goes into `edit`."""

    def __init__(
        self, edit: ChangeSet, store: CheckpointStore, author: str | None, checkpoint: str | None, paths: Sequence[str]
    ) -> None:
        """Without `checkpoint`, it is the latest change of `author`, or of anyone, to `paths` or to anything."""
        self._edit, self._store, self._author, self._named = edit, store, author, bool(checkpoint)
        self._paths = [_relative(edit.paths, path) for path in paths]
        self._prefixes = tuple(f"{path}/".lstrip("/") for path in self._paths)
        self.row = store.find(checkpoint) if checkpoint else self._latest()
        self.name = id_of(self.row["id"])

    def plan(self) -> UndoPlan:
        changes, unsaved = self._store.changes(self.row["id"]), unsaved_by(self.row)
        guessed = self._store.pending(self.row["id"])
        pending = [change for change in changes if change.path in guessed]
        left: list[str] = []
        if self._paths:
            chosen = self._under_paths(changes, pending)
        else:
            if self.row["files"] and (command := git_head.way_back(self._edit.paths.root, self.row)):
                raise self._refusal([phrase("edit.moved_head", checkpoint=self.name, command=command)])
            chosen, left = self._of_known_author(pending, guessed)
        notes: list[str] = [phrase("edit.no_author", checkpoint=self.name, files=listed_paths(left))] if left else []
        if not self._paths and (large := self._too_large_to_keep(chosen)):
            chosen = [change for change in chosen if change.path not in large]
            notes.append(phrase("edit.left_large", files=listed_paths(large)))
        if unsaved:
            notes.append(phrase("edit.unsaved", checkpoint=self.name, files=listed_paths(unsaved)))
        passes = not self._paths and (self._named or not unsaved) and bool(notes)
        if notes and not any(change.of_file for change in chosen) and not self._paths:
            if passes:
                self._store.pass_over(self.row["id"])
            raise self._refusal([*notes, *dropped_notes(self.row)], passes)
        if any(self._edit.paths.lstat(path) is None for path in unsaved):
            # What went unsaved may have been moved, so a new file may be its only copy.
            made = (change.path for change in chosen if is_file(change.after) and change.before is None)
            kept = {path for path in made if guessed.get(path) or not self._paths}
            chosen = [change for change in chosen if change.path not in kept]
            notes += [phrase("edit.only_copy", files=listed_paths(sorted(kept)))] if kept else []
        if protected := self._take_back(chosen, guessed):
            notes.append(phrase("edit.left_protected", files=listed_paths(protected)))
        whole = len(chosen) == len(pending) == len(changes)
        return UndoPlan(None if whole else [change.path for change in chosen], notes, passes)

    def _latest(self) -> sqlite3.Row:
        if not self._paths:
            row = self._store.latest(_NEXT, self._author)
            if row is None:
                raise BridgeError("not_found", phrase("edit.nothing_to_undo"))
            return row
        for row in self._store.newest(-1, f"{_OWN} AND files AND NOT undone", self._author):
            if any(map(self._is_named, self._store.pending(row["id"]))):
                return row
        raise BridgeError("not_found", phrase("edit.no_such_change", files=listed_paths(self._paths)))

    def _is_named(self, path: str) -> bool:
        return (escape_invalid_bytes(path) + "/").startswith(self._prefixes)

    def _under_paths(self, changes: Sequence[Change], pending: Sequence[Change]) -> list[Change]:
        """With the folders above them that came or went."""
        named = {change.path for change in pending if self._is_named(change.path)}
        above = all_folders_above(named)
        known = {"", *map(escape_invalid_bytes, named | above)}
        if unknown := [path for path in self._paths if path not in known]:
            raise BridgeError("not_found", phrase("edit.not_in", checkpoint=self.name, files=listed_paths(unknown)))
        folders = {c.path for c in changes if not c.of_file and not (c.before and c.after)} & above
        return [change for change in changes if change.path in named or change.path in folders]

    def _of_known_author(self, pending: Sequence[Change], guessed: dict[str, bool]) -> tuple[list[Change], list[str]]:
        """The changes to take back, and the files to leave. One that is as it was again needs no author."""
        self._edit.find_references([change for change in pending if change.of_file and guessed[change.path]])
        left = [c.path for c in pending if c.of_file and guessed[c.path] and not self._is_back(c)]
        chosen = [change for change in pending if not guessed[change.path]]
        return (chosen if left or any(change.of_file for change in chosen) else list(pending)), left

    def _too_large_to_keep(self, changes: Sequence[Change]) -> list[str]:
        """What an undo removes is kept for a redo, and a large file only by a link, which cannot cross disks."""
        removed = lost_references([change.reversed() for change in changes]).values()
        found = ((path, self._edit.paths.lstat(path)) for path in removed)
        return sorted(path for path, info in found if info and info.st_dev != self._store.folder.stat().st_dev)

    def _is_back(self, change: Change) -> bool:
        try:
            return change.reversed().left(self._edit.get(change.path))
        except (BridgeError, OSError):
            return False

    def _refusal(self, reasons: list[str], passes: bool = False) -> BridgeError:
        earlier = self._store.latest(f"{_NEXT} AND id < ?", self._author, self.row["id"])
        message = phrase("edit.not_undone", checkpoint=self.name, label=self.row["label"])
        if earlier and passes:
            reasons.append(phrase("edit.repeat_for", checkpoint=id_of(earlier["id"]), label=earlier["label"]))
        elif earlier:
            reasons.append(phrase("edit.name_earlier", checkpoint=id_of(earlier["id"]), label=earlier["label"]))
        for reason in reasons:
            message = phrase("edit.sentences", first=message, second=reason)
        return BridgeError("conflict", message)

    def _take_back(self, changes: Sequence[Change], guessed: dict[str, bool]) -> list[str]:
        """Returns the paths that it leaves alone, as file tools may not write them."""
        edit, conflicts, protected = self._edit, self._later_git_data(changes, guessed), []
        edit.find_references(changes)
        # Whether a `HEAD` may come back depends on what else does.
        for change in sorted(changes, key=lambda change: _is_head(change.path)):
            current = edit.get(change.path)
            if not change.left(current):
                if change.of_file and not change.reversed().left(current):
                    conflicts.append(change.path)
                continue
            try:
                wanted = change.taken_back(current).after
                is_commands = not guessed.get(change.path) and self.row["kind"] != "edit"
                if not (is_commands and self._may_put(change.path, wanted, changes)):
                    edit.paths.require_writable(change.path)
                edit.put(change.path, wanted)
            except BridgeError:
                protected.append(change.path)
        if conflicts:
            later = ", ".join(map(id_of, self._store.later_writers(self.row["id"], conflicts)[::-1][:_LISTED]))
            hint = phrase("edit.undo_first", checkpoints=later) if later else phrase("edit.changed_by_hand")
            message = phrase("edit.changed_since", checkpoint=self.name, files=listed_paths(conflicts), hint=hint)
            raise BridgeError("conflict", message)
        return protected

    def _later_git_data(self, changes: Sequence[Change], recorded: Collection[str]) -> list[str]:
        """The refs and objects that have since been added to a repository which these changes made."""
        root, found = self._edit.paths.root, list[str]()
        made = (
            path for path, before, after in changes if not before and is_folder(after) and f"/{path}".endswith("/.git")
        )
        for top in (root / path / part for path in made for part in ("refs", "objects")):
            found += (
                Path(folder, name).relative_to(root).as_posix() for folder, _, names in os.walk(top) for name in names
            )
        return [path for path in found if path not in recorded]

    def _may_put(self, path: str, wanted: Version | None, changes: Sequence[Change]) -> bool:
        """Whether a command's change is taken back though file tools may not write there.

        What lay under a setting's name was checked or the owner's. But a reference could be met by a forged file, and
        a bare repository's settings had ordinary names while its `HEAD` was gone.
        """
        if is_git_data(path) or is_tool_setting(path):
            return not (wanted and wanted.is_reference) or setting_kind(path, wanted.mode) is SettingKind.NONE
        if not is_bare_repository_setting(path, os.path.join(self._edit.paths.root, path)):
            return False
        return wanted is None or (_is_head(path) and self._runs_nothing(path[: -len("HEAD")], changes))

    def _runs_nothing(self, prefix: str, changes: Sequence[Change]) -> bool:
        """Whether the folder, as this undo leaves it, would be a repository with no hook and only harmless keys."""
        edit, hooks = self._edit, prefix + "hooks"
        names = {"config", "config.worktree", "commondir", "hooks"}
        names.update(change.path[len(prefix) :] for change in changes if change.path.startswith(hooks + "/"))
        if is_folder(edit.found(hooks)):
            names.update(f"hooks/{name}" for name in os.listdir(edit.paths.root / hooks))
        for name in names:
            if version := edit.get(prefix + name):
                kind = setting_kind(f".git/{name}", version.mode)
                if kind is SettingKind.GIT_CONFIG and not version.is_reference:
                    if refused_keys(b"", version.read(), edit.paths.root):
                        return False
                elif kind is not SettingKind.NONE:
                    return False
        return True


def _is_head(path: str) -> bool:
    return posixpath.basename(path) == "HEAD"


def _relative(paths: PathSandbox, path: str) -> str:
    """As results spell it. No link is followed, since the link may be what changed."""
    check_path(path)
    relative = posixpath.normpath(path.replace(os.sep, "/"))
    if os.path.isabs(relative) or relative.partition("/")[0] == "..":
        relative = paths.resolve(path)
    return "" if relative == "." else escape_invalid_bytes(relative)
