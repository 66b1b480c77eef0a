"""Notices commits that lose their last name, and keeps them where no command can reach.

Git never changes an object file, so a hard link to each, in a bare repository in the state folder, outlasts
`git gc --prune=now` and costs no space while the original exists. Nothing is written to the project's repository.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.document import Document, Fields
from chatgpt_codex.state.files import private_folder
from chatgpt_codex.workspace.git import Git
from chatgpt_codex.workspace.repository import Repository, find_repository, read_small
from chatgpt_codex.workspace.signatures import Signature, signature_of

MAX_COPIED_BYTES = 256 << 20
"""Where hard links are impossible, as from another disk, objects are copied, up to this much."""

_NAMED = ("HEAD", "refs/heads/", "refs/tags/")
_SHA1_DIGITS = 40

Tips = dict[str, str]
"""A name for each commit that has one."""


class Commits:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root = root
        self._marker = os.path.join(root, ".git")
        self._kept = folder / "commits.git"
        self._tips = Document(folder / "tips.json", _parse_tips)
        self._watched: list[str] = [self._marker]
        self._seen: list[Signature | None] | None = None
        self._secured = False

    def secure(self, any_dropped: Callable[[], bool]) -> None:
        """Keep every commit that has a name. What git lets go of is kept only while a checkpoint has dropped some."""
        repository = None if self._secured else self._repository()
        if repository is not None:
            self._link_objects(repository.common_dir, keep_all=any_dropped())
        self._secured = True

    def dropped(self) -> Tips:
        """The commits that had a name when this was last asked, and that no name leads to now."""
        if self._seen == list(map(signature_of, self._watched)):
            return {}
        repository = self._repository()
        self._watched = [self._marker] if repository is None else list(_ref_files(repository))
        seen, old = list(map(signature_of, self._watched)), self._tips.read()
        new = {} if repository is None else self._read_tips(repository)
        lost = self._unreachable(old.keys() - new.keys(), new)
        for commit in lost:
            (private_folder(self._kept / "refs" / "dropped") / commit).write_bytes(commit.encode() + b"\n")
        if new != old:
            self._secured = False
            with self._tips.edit() as raw:
                raw["tips"] = new
        self._seen = seen
        return {commit: old[commit] for commit in sorted(lost)}

    def _repository(self) -> Repository | None:
        """Only one that lies in the workspace, as no other is a command's to change."""
        return find_repository(self._root) if os.path.lexists(self._marker) else None

    def _read_tips(self, repository: Repository) -> Tips:
        lines = (Git(self._root).attempt("show-ref", "--head", "--dereference") or "").split("\n")
        # An annotated tag comes twice, the second time with its commit.
        named = {name.removesuffix("^{}"): commit for commit, _, name in (line.partition(" ") for line in lines)}
        stashes = read_small(repository.common_dir / "logs/refs/stash").decode(errors="replace").split("\n")
        tips = {fields[1]: "a stash" for fields in map(str.split, stashes) if len(fields) > 1}
        tips.update({commit: name for name, commit in named.items() if name.startswith(_NAMED)})
        return {commit: name for commit, name in tips.items() if _is_id(commit)}

    def _unreachable(self, commits: set[str], tips: Tips) -> set[str]:
        if not commits or not tips:
            return commits
        git = Git(self._root)
        try:
            kinds = git.text("cat-file", "--batch-check", stdin="\n".join([*commits, ""]).encode())
            missing = {line.split()[0] for line in kinds.split("\n") if line.endswith(" missing")}
            revisions = "\n".join([*commits, *("^" + tip for tip in tips), ""])
            outside = git.text("rev-list", "--ignore-missing", "--stdin", stdin=revisions.encode()).split()
        except BridgeError:
            return commits
        return missing | commits.intersection(outside)

    def _link_objects(self, git_dir: Path, keep_all: bool) -> None:
        source, target = git_dir / "objects", private_folder(self._kept) / "objects"
        private_folder(self._kept / "refs")
        (self._kept / "HEAD").write_bytes(b"ref: refs/heads/none\n")
        (self._kept / "shallow").write_bytes(read_small(git_dir / "shallow"))
        if any(len(commit) > _SHA1_DIGITS for commit in self._tips.read()):
            (self._kept / "config").write_bytes(
                b"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
            )
        present, kept = set(_objects(source)), set(_objects(private_folder(target)))
        if not keep_all:
            shutil.rmtree(self._kept / "refs" / "dropped", ignore_errors=True)
            for name in kept - present:
                # Windows will not delete a read-only file, and to change that would change the original too.
                with contextlib.suppress(PermissionError):
                    (target / name).unlink()
        room = MAX_COPIED_BYTES
        for name in sorted(present - kept):
            with contextlib.suppress(FileNotFoundError):
                room -= _link_or_copy(source / name, target / name, room)


def fetch_command(folder: Path, commit: str) -> list[str]:
    """What the owner runs in the project to have a dropped commit back as a branch."""
    return ["git", "fetch", str(folder / "commits.git"), f"refs/dropped/{commit}:refs/heads/recovered-{commit[:12]}"]


def _parse_tips(fields: Fields) -> Tips:
    tips = fields.section("tips")
    return {commit: tips.text(commit) for commit in tips.raw}


def _is_id(text: str) -> bool:
    return len(text) >= _SHA1_DIGITS and not text.strip("0123456789abcdef")


def _ref_files(repository: Repository) -> Iterator[str]:
    """Files and folders, one of which changes whenever a name does, since git writes a ref by renaming."""
    common = repository.common_dir
    yield str(repository.git_dir / "HEAD")
    yield from (str(common / name) for name in ("packed-refs", "logs/refs/stash", "reftable"))
    for kind in ("refs/heads", "refs/tags"):
        yield from (folder for folder, _, _ in os.walk(common / kind))


def _objects(folder: Path) -> Iterator[str]:
    """The loose objects and packs, by relative path."""
    for parent, _, names in () if folder.is_symlink() else os.walk(folder):
        prefix = os.path.basename(parent)
        if len(prefix) == 2 or prefix == "pack":
            yield from (
                f"{prefix}/{name}" for name in names if _is_id(prefix + name) or name.endswith((".pack", ".idx"))
            )


def _link_or_copy(source: Path, target: Path, room: int) -> int:
    """Returns the bytes that it took."""
    if source.is_symlink() or not source.is_file():
        return 0
    private_folder(target.parent)
    try:
        os.link(source, target)
    except OSError:
        size = source.stat().st_size
        if size <= room:
            os.replace(shutil.copyfile(source, target.with_name("draft")), target)
            return size
    return 0
