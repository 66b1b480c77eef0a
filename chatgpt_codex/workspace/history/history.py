"""A workspace's history: the one way its files are changed, and the record in which each change is a checkpoint.

Each method takes the folder's lock, which other processes honour, and first settles whatever a crash left.
"""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chatgpt_codex.deadline import no_deadline
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.limits import CONTENT_BYTES
from chatgpt_codex.state.database import Database
from chatgpt_codex.state.files import locked, private_folder, write_private
from chatgpt_codex.workspace.fs.content import Change
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.secrets import SecretRules
from chatgpt_codex.workspace.fs.text import escape_invalid_bytes
from chatgpt_codex.workspace.history.background import Task
from chatgpt_codex.workspace.history.changeset import ChangeSet, alters_file, listed_name, listed_paths
from chatgpt_codex.workspace.history.diff import files_since
from chatgpt_codex.workspace.history.patching import PatchApplier
from chatgpt_codex.workspace.history.recording import lost_commits
from chatgpt_codex.workspace.history.recording.baseline import Baseline
from chatgpt_codex.workspace.history.recording.journal import Journal
from chatgpt_codex.workspace.history.recording.recorder import Recorder
from chatgpt_codex.workspace.history.recording.repositories import Repositories
from chatgpt_codex.workspace.history.recording.spool import references_in_spools
from chatgpt_codex.workspace.history.records import (
    Author,
    Checkpoint,
    DiffPage,
    EditResult,
    FileChange,
    JobJournal,
    Recording,
)
from chatgpt_codex.workspace.history.review import Review
from chatgpt_codex.workspace.history.store import LISTED, CheckpointStore, NewCheckpoint, id_of, number_of, prune
from chatgpt_codex.workspace.history.syntax import MOST_NOTES, SyntaxCheck
from chatgpt_codex.workspace.history.transaction import Transaction
from chatgpt_codex.workspace.history.undo import Undo
from chatgpt_codex.workspace.inventory.inventory import Inventory
from chatgpt_codex.workspace.paging import FileDiff, page_of_files
from chatgpt_codex.workspace.patch.model import fingerprint_of
from chatgpt_codex.workspace.patch.parse import parse

_PRUNE_SECONDS = 3600
_PRUNE_BYTES = 32 << 20
_LABEL_LENGTH = 100
_NOTE_BYTES = 120


class History:
    def __init__(self, paths: PathSandbox, inventory: Inventory, database: Database, home: Path) -> None:
        """`home` is the private folder that holds every workspace's copies."""
        self._paths = paths
        self._store = CheckpointStore(database, paths.root, home)
        self._folder, self._kept = self._store.folder, self._store.kept
        self._lock = self._folder.with_suffix(".lock")
        self._transaction = Transaction(paths, self._store)
        self._baseline = Baseline(paths, inventory, self._folder / "mirror.sqlite")
        self._repositories = Repositories(paths.root, inventory, self._folder)
        self._journal = Journal(paths.root, self._folder, self._kept, inventory.may_go_unsaved)
        self._recorder = Recorder(self._store, self._baseline, self._journal, self._repositories, paths)
        self.review = Review(paths, self._store)
        self._syntax = SyntaxCheck()
        self._screened: SecretRules | None = None
        self._prune_at = 0.0

    def apply_patch(self, author: Author, patch: str, encoding: str | None = None) -> EditResult:
        files = parse(patch)
        fingerprint = fingerprint_of(files, encoding)
        with self._open() as edit:
            applier = PatchApplier(edit, encoding)
            earlier = self._store.latest("fingerprint = ? AND files AND NOT undone AND NOT passed", fingerprint)
            if earlier is not None and applier.still_holds(files, self._store.changes(earlier["id"])):
                checkpoint = id_of(earlier["id"])
                return EditResult(checkpoint, [], [phrase("edit.already_applied", checkpoint=checkpoint)])
            applier.add(files)
            label = "patch " + ", ".join(file.path for file in files)
            new = NewCheckpoint(author, label, fingerprint=fingerprint)
            return self._write_checked(new, edit, encoding, applier.notes[:MOST_NOTES])

    def write_file(
        self,
        author: Author,
        path: str,
        content: str,
        encoding: str | None = None,
        revision: str | None = None,
        overwrite: bool = False,
    ) -> EditResult:
        with self._open() as edit:
            written = edit.write_text(path, content, encoding, revision, overwrite)
            return self._write_checked(NewCheckpoint(author, f"write {written}"), edit, encoding, [])

    def apply(self, author: Author, label: str, changes: Iterable[FileChange]) -> EditResult:
        """Make all the changes or none. Of a file's mode only the executable bit counts."""
        with self._open() as edit:
            edit.replace_expected(changes)
            return self._write(NewCheckpoint(author, label), edit.changes())

    def undo(self, author: Author, checkpoint: str | None = None, paths: Sequence[str] = ()) -> EditResult:
        """Take back the changes to `paths`, which are files or folders, or else those whose author is known."""
        with self._open(current=True) as edit:
            undo = Undo(edit, self._store, author.id or None, checkpoint, paths)
            row, name = undo.row, undo.name
            if row["undone"] and checkpoint:
                self._store.pass_over(row["id"])
                return EditResult(name, [], [phrase("edit.already_undone", checkpoint=name)])
            plan = undo.plan()
            new = NewCheckpoint(author, f"undo {name}", "undo", undoes=row["id"], covers=plan.covers)
            result = self._write(new, edit.changes())
            if plan.passes:
                self._store.pass_over(row["id"])
            self._release_kept_files()
        if plan.covers is None:
            done = phrase("edit.undid", checkpoint=name, label=row["label"])
        else:
            done = phrase("edit.undid_part", checkpoint=name, label=row["label"])
        return result._replace(notes=[done, *lost_commits.dropped_notes(row), *plan.notes])

    @no_deadline()
    def undo_span(self, author: Author, checkpoint: str) -> EditResult:
        """Undo one command's checkpoints, newest first. What has no known author stays, and is named."""
        with self._open(current=True):
            rows = self._store.of_command(self._store.find(checkpoint)["span"] or 0)
            pending = {id_of(row["id"]): self._store.pending(row["id"]) for row in rows}
        files: set[str] = set()
        notes: list[str] = []
        for name, guessed in pending.items():
            if known := [path for path in guessed if not guessed[path]]:
                files.update(self.undo(author, name, known).changed_files)
            if left := sorted(filter(guessed.get, guessed)):
                notes.append(phrase("edit.no_author", checkpoint=name, files=listed_paths(left)))
        return EditResult(checkpoint, sorted(files), notes)

    def begin(
        self, author: Author, label: str, deadline: float, after: EditResult | None = None, journaled: bool = False
    ) -> Recording:
        """Call just before a command starts. `after` is the same call's patch, whose checkpoint it shares.

        The broker tells what a `journaled` command writes. For any other the files are copied and compared, and
        `deadline`, on the monotonic clock, bounds the first copy. A full disk does not stop a command, which may be
        the one to free it; the result then says that it cannot be undone.
        """
        try:
            with self._open():
                patch = self._store.find(after.checkpoint) if after and after.changed_files else None
                label = _one_line(f"{patch['label'][: _LABEL_LENGTH // 2]}; {label.strip()}" if patch else label)
                number = self._recorder.begin(
                    NewCheckpoint(author, label, "command"), deadline, patch["id"] if patch else None, journaled
                )
        except OSError as error:
            unrecorded = _unrecorded(after, error)
            return Recording(unrecorded.checkpoint, lambda: unrecorded, JobJournal())
        return Recording(
            id_of(number),
            functools.partial(self.finish, id_of(number), after),
            self._journal.jobs.get(number, JobJournal()),
        )

    @no_deadline()
    def finish(self, checkpoint: str, after: EditResult | None = None) -> EditResult:
        """End a recording. It can be asked again, and after a restart."""
        with self._journal.lock:
            self._journal.end(number_of(checkpoint))
        try:
            with self._open():
                changed, notes = self._recorder.finish(self._store.find(checkpoint)["span"])
                files = _files(self._store.changes(*changed))
                with contextlib.suppress(OSError, BridgeError):
                    self.review.keep_results(changed)
        except (OSError, BridgeError) as error:
            if isinstance(error, BridgeError) and error.code == "not_found":
                raise
            self._recorder.abandon(number_of(checkpoint))
            return _unrecorded(after, error)
        return EditResult(id_of(changed[0]) if changed else checkpoint, files, (after.notes if after else []) + notes)

    @property
    def edits(self) -> int:
        """Grows with each edit or undo, in any process, and not with commands."""
        row = self._store.latest("kind != 'command'")
        return 0 if row is None else int(row["id"])

    def diff(self, checkpoint: str, budget: int) -> str:
        """The files of one call's checkpoint, from before it to now, within `budget` bytes of JSON."""
        if not checkpoint:
            return ""
        row = self._store.find(checkpoint)
        numbers = [each["id"] for each in (self._store.of_command(row["span"]) if row["span"] else [row])]
        files = files_since(self._paths, self._store.changes(*numbers))
        text, rest = page_of_files(self._paths, files, "", 0, budget - _NOTE_BYTES)
        return text if rest is None else f"{text}[Cut. For all of it, call show_changes since {id_of(numbers[-1])}.]\n"

    def changes(
        self,
        author: Author,
        since: str | None = None,
        path: str | None = None,
        offset: int = 0,
        budget: int | None = CONTENT_BYTES,
    ) -> DiffPage:
        """The diff from before `since`, by default the author's first checkpoint of the last day worked, to now."""
        under = self._paths.resolve(path) if path else ""
        with self._open(current=True):
            first = self._store.find(since)["id"] if since else self._store.first_of_day(author)
            if first is None:
                return DiffPage("", "", None)
            prefix = under + "/" if under else ""
            changes = (change for change in self._store.changes_since(first) if (change.path + "/").startswith(prefix))
            files = files_since(self._paths, changes)
            if budget is None:
                return DiffPage(id_of(first), "".join(file.read() for file in files), None)
            return DiffPage(id_of(first), *page_of_files(self._paths, files, under, offset, budget))

    def first_of_day(self, author: Author) -> str:
        """Where `changes` starts by default. Empty while there is no checkpoint."""
        first = self._store.first_of_day(author)
        return "" if first is None else id_of(first)

    def holds(self, checkpoint: str) -> bool:
        try:
            return bool(self._store.find(checkpoint))
        except BridgeError:
            return False

    def changed_since(self, checkpoint: str) -> list[FileDiff]:
        """The files that the record says differ from before a checkpoint. It waits for no lock."""
        changes = self._store.changes_since(self._store.find(checkpoint)["id"])
        return files_since(self._paths, filter(alters_file, changes))

    def checkpoints(self, limit: int) -> list[Checkpoint]:
        """Those that changed something, newest first."""
        return [
            Checkpoint(
                id=id_of(row["id"]),
                time=row["time"],
                author=row["name"],
                label=row["label"],
                kind=row["kind"],
                files=row["files"],
                undone=bool(row["undone"]),
                dropped=list(lost_commits.dropped_by(row)),
            )
            for row in self._store.newest(limit, LISTED)
        ]

    def recovery_commands(self, commits: Sequence[str]) -> list[list[str]]:
        """What the owner runs in the project, in order, to have dropped commits back."""
        return self._repositories.recovery(list(dict.fromkeys(commits)))

    def recover(self) -> None:
        with locked(self._lock):
            self._transaction.recover()

    def close(self) -> None:
        self._transaction.close()
        self._recorder.close()
        self._baseline.close()
        self._journal.close()

    @contextlib.contextmanager
    def _open(self, current: bool = False) -> Iterator[ChangeSet]:
        """Hold the lock, with nothing half done. If `current`, what running commands have done is recorded too."""
        if not os.path.exists(self._lock):
            private_folder(self._lock.parent)
        with locked(self._lock), self._journal.lock:
            self._transaction.recover()
            paths = self._paths.for_one_edit()
            self._forget_secrets(paths.rules())
            self._recorder.settle_abandoned()
            if current:
                self._recorder.catch_up()
            if time.monotonic() > self._prune_at or self._store.bytes_added > _PRUNE_BYTES:
                self._prune_at, self._store.bytes_added = time.monotonic() + _PRUNE_SECONDS, 0
                with contextlib.suppress(OSError):
                    prune(self._store.database, self._folder.parent)
                    self._release_kept_files()
            with contextlib.closing(ChangeSet(paths)) as edit:
                yield edit

    def _write(self, new: NewCheckpoint, changes: Sequence[Change], *meanwhile: Task) -> EditResult:
        with self._recorder.apart(changes):
            number = self._transaction.write(new._replace(label=_one_line(new.label)), changes, meanwhile)
        return EditResult(id_of(number), _files(changes), [])

    def _write_checked(self, new: NewCheckpoint, edit: ChangeSet, encoding: str | None, notes: list[str]) -> EditResult:
        """Write, and add a note for each file that no longer parses."""
        changes = edit.changes()
        result = self._write(new, changes, lambda: notes.extend(self._syntax.notes(changes, encoding)))
        rules = edit.paths.rules()
        for change in changes:
            if change.after and rules.is_hidden(change.path):
                self._paths.authored.add(change.after.read())
        return result._replace(notes=notes if changes else [phrase("edit.no_change")])

    def _release_kept_files(self) -> None:
        self._kept.release_all_but(lambda: self._store.kept_names() | references_in_spools(self._folder))

    def _forget_secrets(self, rules: SecretRules) -> None:
        """When the owner makes a file secret, its copies go. They are looked through once for each set of rules."""
        if rules is self._screened:
            return
        mark = self._folder / "screened"
        if not mark.exists() or mark.read_bytes() != rules.fingerprint:
            self._baseline.forget(rules.is_hidden)
            self._store.forget(rules.is_hidden)
            self._release_kept_files()
            private_folder(self._folder)
            write_private(mark, rules.fingerprint)
        self._screened = rules


def _unrecorded(after: EditResult | None, error: OSError | BridgeError) -> EditResult:
    patch = after or EditResult("", [], [])
    reason = error.strerror if isinstance(error, OSError) else error.message.rstrip(".")
    note = f"What this command changed was not recorded, and undo may not cover it: {reason}."
    return patch._replace(notes=[*patch.notes, note])


def _one_line(label: str) -> str:
    """Only a command's first line, as a here-document is file content."""
    return escape_invalid_bytes(label.strip().partition("\n")[0])[:_LABEL_LENGTH]


def _files(changes: Sequence[Change]) -> list[str]:
    return sorted({listed_name(change.path) for change in changes if alters_file(change)})
