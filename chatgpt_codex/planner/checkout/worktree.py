"""The checkout of a run with git: a worktree of its own.

It lies in the state folder, which every sandbox hides but this run's. To git inside, it looks as the workspace did:
the same commit, with the same uncommitted work. The bridge believes only its own snapshots.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.limits import listed
from chatgpt_codex.planner.checkout.branch import Branch, empty_commit
from chatgpt_codex.planner.checkout.dependencies import DependencyLinker
from chatgpt_codex.planner.checkout.files import copy_files, merged
from chatgpt_codex.planner.checkout.snapshots import STATUS, Snapshots, join_paths, split_paths
from chatgpt_codex.planner.models import Run, Step, StepChanges
from chatgpt_codex.planner.reports import RunResult
from chatgpt_codex.state.database import new_id
from chatgpt_codex.state.files import locked
from chatgpt_codex.state.home import State
from chatgpt_codex.state.programs import find_outside
from chatgpt_codex.workspace.fs import PathSandbox, remove_tree
from chatgpt_codex.workspace.git import Git, find_repository, require_repository
from chatgpt_codex.workspace.history import Author, JobJournal
from chatgpt_codex.workspace.inventory import installed_folders
from chatgpt_codex.workspace.workspace import WorkspaceTools

# Git reads every file of the project here, in the background of a call.
_HUNG_SECONDS = 1800
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def can_isolate(root: Path) -> bool:
    """Not in a folder that a repository further up ignores, as one for the home folder's dotfiles may."""
    repository = find_repository(root)
    if repository is None or find_outside(root, "git") is None:
        return False
    # No failure of git may send Codex into the workspace itself.
    return repository.top == root or Git(root).attempt("check-ignore", "--quiet", ".") is None


def remove_worktree(state: State, run: Run) -> None:
    """Safe to repeat, and where the project is gone."""
    home = _home(state, run)
    for top in home.glob("tree/*"):
        remove_tree(top)
        with locked(state.folder("worktrees") / "git.lock"):
            Git(Path(run.root)).attempt("worktree", "remove", "--force", "--force", str(top))
    remove_tree(home)


class Worktree:
    """A `Checkout` in a git worktree. Until the run is finished, the project itself stays untouched."""

    def __init__(self, state: State, workspace: WorkspaceTools, run: Run) -> None:
        self._state, self.workspace, self._run = state, workspace, run
        self.journal: JobJournal | None = None
        self._git = Git(workspace.root, _HUNG_SECONDS)
        self._home = _home(state, run)
        self._is_new = False

    def prepare(self) -> Run:
        if not self._run.base:
            remove_worktree(self._state, self._run)
            self._create()
            self._is_new = True
        return self._run

    def begin(self, step: Step) -> list[str]:
        if step.valid_restore_points or self._is_new:
            return step.valid_restore_points or [self._run.base]
        self._snapshots.take()
        return [self._snapshots.save()]

    def changes(self, step: Step) -> StepChanges:
        left_out = self._snapshots.take()
        return StepChanges(*self._snapshots.diff(step.restore_points[0]), _left_out(left_out))

    def undo(self, step: Step, paths: Sequence[str]) -> StepChanges:
        self._snapshots.restore(step.restore_points[0], paths)
        return self.changes(step)

    @contextlib.contextmanager
    def validating(self, step: Step) -> Iterator[None]:
        before = self._snapshots.save()
        try:
            yield
        finally:
            self._snapshots.restore(before)

    def apply(self, steps: Sequence[Step], author: Author) -> RunResult:
        if not self._run.base:
            return RunResult(run_id=self._run.id, state="applied", changed_files=[])
        left_out = self._snapshots.take()
        changes = self._snapshots.changes(self._run.base)
        on_top = [merged(change, self.workspace.paths, self._home) for change in changes]
        edit = self.workspace.history.apply(author, self._run.id, on_top)
        return RunResult(
            run_id=self._run.id,
            state="applied",
            changed_files=edit.changed_files,
            checkpoint=edit.checkpoint,
            notes=edit.notes + _left_out(left_out),
        )

    def keep(self, steps: Sequence[Step]) -> RunResult:
        files = self._snapshots.paths_changed(self._run.base) if self._run.base else []
        if not files:
            raise BridgeError("conflict", phrase("runs.nothing_to_keep"))
        earlier = split_paths((self._home / "uncommitted").read_bytes())
        visible = {path for path in earlier if not self.workspace.paths.is_hidden(path)}
        branch = Branch(self._git, self._run, self._copy, self._home / new_id("index"))
        name = branch.create(sorted(visible - set(files)), files, [step.task.goal for step in steps])
        return RunResult(run_id=self._run.id, state="kept", changed_files=files, branch=name)

    def discard(self, steps: Sequence[Step], author: Author) -> RunResult:
        return RunResult(run_id=self._run.id, state="discarded", changed_files=[])

    @property
    def _copy(self) -> PathSandbox:
        state, name = self._state, self.workspace.name
        return PathSandbox(Path(self._run.worktree), (), lambda: state.permissions.read().of(name))

    @property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self._git, self._home / "snapshots", self._copy)

    def _create(self) -> None:
        root, repository = self.workspace.root, require_repository(self.workspace.root)
        top = self._state.folder("worktrees", self._run.id, "tree") / repository.top.name
        folder, prefix = top / root.relative_to(repository.top), repository.prefix(root)
        settings = self._git.current_settings()
        git = Git(root, _HUNG_SECONDS, settings)
        head, dirty = _status(git)
        uncommitted = {path for path in dirty if not self.workspace.paths.is_hidden(path.removeprefix(prefix))}
        (self._home / "uncommitted").write_bytes(join_paths(path.removeprefix(prefix) for path in uncommitted))
        # Two of these at once can trip over each other's half-made records.
        with locked(self._state.folder("worktrees") / "git.lock"):
            git.run("worktree", "add", "--no-checkout", "--detach", str(top), head)
        self._run = replace(self._run, worktree=str(folder), head=head)
        folder.mkdir(parents=True, exist_ok=True)
        files = copy_files(self.workspace.paths, self.workspace.inventory.listing().paths, folder)
        installed = installed_folders(root, self.workspace.inventory)
        linked = [path for path in installed if not os.path.lexists(folder / path)]
        for path in linked:
            DependencyLinker(self.workspace.paths, folder).link(path)
        # Each of the two reads every file; side by side they make a worktree a quarter sooner.
        with ThreadPoolExecutor(1) as pool:
            indexed = pool.submit(_fill_index, Git(top, _HUNG_SECONDS, settings), head, uncommitted)
            base = self._snapshots.create(repository, head, files, linked)
            indexed.result()
        self._run = replace(self._run, base=base)


def _status(project: Git) -> tuple[str, list[str]]:
    """The commit that is checked out, and the workspace's files that differ from it, as the repository names them."""
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=all", "--ignore-submodules=all")
    first, *lines = split_paths(project.run(*STATUS, *options, "."))
    head = first.removeprefix("# branch.oid ")
    paths = (line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1] for line in lines if line[0] != "#")
    return empty_commit(project) if head == "(initial)" else head, [path for path in paths if not path.endswith("/")]


def _fill_index(worktree: Git, head: str, uncommitted: set[str]) -> None:
    """What was not copied must not look deleted, or `git diff` would print it."""
    worktree.run("read-tree", head)
    # With optional locks, `status` also stores what it learns of each file, so that the next one is quick.
    options = ("--porcelain", "--untracked-files=no", "--ignore-submodules=dirty")
    lines = split_paths(worktree.run(*STATUS, *options, env={"GIT_OPTIONAL_LOCKS": "1"}))
    if missing := {line[3:] for line in lines if line[1] == "D"} - uncommitted:
        worktree.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=join_paths(missing))


def _home(state: State, run: Run) -> Path:
    return state.home / "worktrees" / run.id


def _left_out(paths: Sequence[str]) -> list[str]:
    return [f"Secret files are left out of the run's result: {listed(paths)}."] if paths else []
