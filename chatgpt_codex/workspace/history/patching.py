"""Turns a parsed patch into a change set. It goes on past a failure, so that one refusal tells what is wrong."""

from __future__ import annotations

import functools
import os
import posixpath
import stat
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import json_size
from chatgpt_codex.workspace.fs.content import Change, Version, folders_above, is_file, new_mode, with_executable
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.secrets import fold
from chatgpt_codex.workspace.history.changeset import ChangeSet
from chatgpt_codex.workspace.patch.editing import editable
from chatgpt_codex.workspace.patch.explain import evidence, headline
from chatgpt_codex.workspace.patch.match import MAX_MISSES, Haystack, Miss, names_no_place, place, seems_applied
from chatgpt_codex.workspace.patch.model import Action, FilePatch
from chatgpt_codex.workspace.patch.textfile import TextFile
from chatgpt_codex.workspace.patch.unified import apply_binary

_MESSAGE_BYTES = 22_000
_EVIDENCE_SECONDS = 5
_MOST_PROBLEMS = 100
"""No reply could hold many more."""
_MOST_SUGGESTIONS = 5
"""Each walks the project for paths like a missing one."""


class _Problem(NamedTuple):
    code: str
    headline: str
    evidence: Callable[[], str] = str
    """Worked out only while the message has room."""


class PatchApplier:
    def __init__(self, edit: ChangeSet, encoding: str | None) -> None:
        self._edit = edit
        self._encoding = encoding
        self._problems: list[_Problem] = []
        self._resolved: dict[str, str] = {}
        self.notes: list[str] = []

    def add(self, files: list[FilePatch]) -> None:
        """Put every file's change in the change set, or refuse them all."""
        for tried, file in enumerate(files):
            if len(self._problems) >= _MOST_PROBLEMS:
                self._problems.append(_Problem("patch_failed", f"Later files were not tried: {len(files) - tried}."))
                break
            try:
                self._add(file)
            except BridgeError as error:
                named = quoted(file.path) in error.message
                self._problems.append(_Problem(error.code, f"{quoted(file.path)}: " * (not named) + error.message))
            except PermissionError as error:
                self._problems.append(_Problem("unreadable", self._edit.paths.explain(file.path, error).message))
        if self._problems:
            raise _refusal(self._problems)

    def still_holds(self, files: list[FilePatch], made: Iterable[Change]) -> bool:
        """Whether what this patch once `made` is still there, perhaps with other edits on top."""
        changes = {change.path: change for change in made}
        for file in files:
            for name in filter(None, (file.path, file.destination)):
                path = self._resolve(name)
                change = changes.get(path) or changes.get(self._through_link(path))
                if change is not None and not self._survives(file, change):
                    return False
        return True

    def _survives(self, file: FilePatch, change: Change) -> bool:
        current = self._edit.get(change.path)
        if change.left(current):
            return True
        if current is None or change.after is None or not file.hunks or change.reversed().left(current):
            return False
        text = editable(change.path, current.read(), self._encoding, file.hunks)
        return all(map(functools.partial(seems_applied, text.haystack()), text.hunks))

    def _add(self, file: FilePatch) -> None:
        if file.folder and not (self._edit.paths.root / self._edit.paths.resolve(file.folder)).is_dir():
            raise BridgeError("not_found", f"The `cd` before it leads to {quoted(file.folder)}, which is no folder.")
        path = self._resolve(file.path)
        if file.action is Action.ADD or self._creates(file, path):
            self._require_free(path)
            self._write(file, path, None)
        elif file.action is Action.DELETE:
            self._delete(file, path)
        elif file.action is Action.COPY:
            destination = self._resolve(file.destination)
            self._require_free(destination)
            # Git copies from a file as it was before the patch.
            self._write(file, destination, self._edit.found(path) or self._existing(path))
        else:
            if file.hunks or file.binary or file.mode:
                target = path if file.mode == stat.S_IFLNK else self._through_link(path)
                self._write(file, target, self._existing(target))
            if file.action is Action.MOVE:
                self._move(file, path)

    def _resolve(self, name: str) -> str:
        """Links on the way are followed on disk, which is right only while the patch leaves them alone."""
        edit = self._edit
        for folder in folders_above(posixpath.normpath(name)):
            found = edit.found(folder) if edit.touches(folder) else None
            if found is not None and stat.S_ISLNK(found.mode):
                raise _link_changes(folder)
        if name not in self._resolved:
            self._resolved[name] = edit.paths.resolve_for_write(name, follow=False)
        return self._resolved[name]

    def _through_link(self, path: str) -> str:
        version = self._edit.get(path)
        if version is None or not stat.S_ISLNK(version.mode):
            return path
        if self._edit.touches(path):
            raise _link_changes(path)
        return self._edit.paths.resolve_for_write(path)

    def _creates(self, file: FilePatch, path: str) -> bool:
        """Whether it is a new file as `diff -N` writes one."""
        from_nothing = len(file.hunks) == 1 and file.hunks[0].header.start == 0 and not file.hunks[0].old
        return file.action is Action.UPDATE and from_nothing and self._edit.get(path) is None

    def _existing(self, path: str) -> Version:
        version = self._edit.get(path)
        if version is None and len(self._problems) < _MOST_SUGGESTIONS:
            raise self._edit.paths.missing(path)
        if version is None:
            raise BridgeError("not_found", f"{quoted(path)} does not exist.")
        if not is_file(version):
            raise BridgeError("not_a_file", f"{quoted(path)} is a folder. Name each file in it.")
        return version

    def _require_free(self, path: str) -> None:
        if is_file(self._edit.get(path)):
            message = f"{quoted(path)} already exists. Update it, or delete it earlier in the same patch."
            raise BridgeError("already_exists", message)

    def _delete(self, file: FilePatch, path: str) -> None:
        old = self._existing(path)
        if (file.hunks or file.binary) and self._content(file, old):
            raise BridgeError(
                "patch_failed", "It holds more than the patch deletes. Use `*** Delete File:` to delete it anyway."
            )
        self._remove(file, path)

    def _remove(self, file: FilePatch, path: str) -> None:
        if file.from_git:
            self._edit.vacate(path)
        else:
            self._edit.put(path, None)

    def _move(self, file: FilePatch, path: str) -> None:
        version, destination = self._existing(path), self._resolve(file.destination)
        if destination == path:
            # Where letter case is ignored, both names resolve to the old one.
            old, new = posixpath.basename(file.path), posixpath.basename(file.destination)
            if old == new or fold(old) != fold(new):
                return
            destination = posixpath.join(posixpath.dirname(path), new)
        self._require_free(destination)
        self._remove(file, path)
        self._put(destination, version.mode, version.read())

    def _write(self, file: FilePatch, path: str, old: Version | None) -> None:
        mode = old.mode if old else new_mode(stat.S_IFMT(file.mode or stat.S_IFREG))
        if file.mode is not None:
            if stat.S_IFMT(file.mode) != stat.S_IFMT(mode):
                raise BridgeError(
                    "patch_failed", "One of the patch and the workspace has a link here, the other a file."
                )
            mode = with_executable(mode, bool(file.mode & stat.S_IXUSR))
        data = self._content(file, old)
        if data is not None:
            self._put(path, mode, data)

    def _put(self, path: str, mode: int, data: bytes) -> None:
        if stat.S_ISLNK(mode):
            self._edit.paths.require_safe_link(path, os.fsdecode(data))
        self._edit.write(path, mode, data)

    def _content(self, file: FilePatch, old: Version | None) -> bytes | None:
        """The file's new bytes, or None if a hunk has no place."""
        data = old.read() if old else None
        if file.binary:
            return apply_binary(file.binary, data or b"")
        if data is not None and not file.hunks:
            return data
        text = editable(file.path, data, self._encoding, file.hunks)
        placed, misses = place(text.haystack(), text.hunks)
        if misses:
            self._report(file.path, text.haystack(), misses)
            return None
        data = text.patched(placed)
        if any(names_no_place(hunk) for hunk in file.hunks[:-1]) and names_no_place(placed[-1].hunk):
            self.notes.append(f"In {quoted(file.path)}, a hunk with no context and no anchor went to the end.")
        if self._encoding is None and isinstance(text, TextFile) and text.mixes_encodings(data):
            self.notes.append(
                f"{quoted(file.path)} holds bytes that are not UTF-8, and the new text was written as UTF-8. "
                "If the file has another encoding, undo this and send it again with `encoding`."
            )
        return data

    def _report(self, path: str, file: Haystack, misses: list[Miss]) -> None:
        for miss in misses:
            line = f"{quoted(path)}: {headline(file, miss)}"
            self._problems.append(_Problem("patch_failed", line, functools.partial(evidence, file, miss)))
        if len(misses) == MAX_MISSES:
            self._problems.append(_Problem("patch_failed", f"{quoted(path)}: later hunks were not tried."))


def fits(file: FilePatch, data: bytes) -> bool:
    """Whether each hunk matches somewhere in `data`, or was applied to it."""
    text = editable(file.path, data, None, file.hunks)
    lines = text.haystack()
    unmatched = (miss.hunk for miss in place(lines, text.hunks)[1] if not miss.candidates)
    return all(hunk.new and seems_applied(lines, hunk) for hunk in unmatched)


def _link_changes(path: str) -> BridgeError:
    return BridgeError("patch_failed", f"The patch also changes the link {quoted(path)}. Send that part first.")


def _refusal(problems: list[_Problem]) -> BridgeError:
    room = _MESSAGE_BYTES - json_size([problem.headline for problem in problems])
    parts = ["The patch was refused, and no file was changed. Fix this and send it whole again."]
    deadline = time.monotonic() + _EVIDENCE_SECONDS
    for problem in problems:
        room = room if time.monotonic() < deadline else 0
        shown = problem.evidence() if room > 0 else ""
        room -= json_size(shown)
        parts.append(f"{problem.headline}\n{shown}" if shown and room > 0 else problem.headline)
    if room <= 0:
        parts.append("The current lines are not shown for the rest; use read_file.")
    return BridgeError(problems[0].code, "\n\n".join(parts))
