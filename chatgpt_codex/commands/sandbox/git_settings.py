"""What git means for a command's profile: which of its files name programs, and the settings that it is given."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from chatgpt_codex.commands.sandbox.access import mode_of, reopen
from chatgpt_codex.commands.sandbox.owner_git import carried_settings, owner_settings
from chatgpt_codex.commands.sandbox.private_folders import PrivateFolders
from chatgpt_codex.workspace.fs import is_git_data
from chatgpt_codex.workspace.git import Setting, format_settings, owner_ignore_file, read_small

GIT_CONFIGS = ("config", "config.worktree")
# The last two redirect git to another folder's settings.
_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
_MAX_MODULE_DEPTH = 16
# A collection in the background would be killed halfway when the command ends.
_FIXED = (Setting("safe.directory", "*"), Setting("gc.autodetach", "false"), Setting("maintenance.auto", "false"))
_HARMLESS_LINE = re.compile(
    rb"\s*(?:\[(?:core|user|init|commit|pull|extensions|remote|branch|submodule)(?: \"[^\"\\]*\")?\]"
    rb"|(?:repositoryformatversion|filemode|bare|logallrefupdates|symlinks|ignorecase|precomposeunicode|autocrlf"
    rb"|worktree|name|email|defaultbranch|gpgsign|rebase|objectformat|refstorage|url|fetch|tagopt|remote|merge|active)"
    rb"\s*=[^\\]*)?\s*",
    re.IGNORECASE,
)


def is_git_config(path: str, root: str = "") -> bool:
    """Whether it is a config in a `.git` below `root` or in a bare repository, or the draft that git renames to one."""
    folder, _, name = path.rpartition(os.sep)
    return name.removesuffix(".lock") in GIT_CONFIGS and (
        is_git_data(path.removeprefix(root)) or os.path.isfile(f"{folder}/HEAD")
    )


def git_settings(marker: str, depth: int = 0) -> Iterator[str]:
    """The settings that exist in a `.git`, its submodules and its work trees. A `.git` file or link is one itself."""
    if not _is_folder(marker):
        yield from [marker] if mode_of(marker) else []
        return
    names = _list(marker)
    yield from (os.path.join(marker, name) for name in _SETTINGS if name in names)
    # A submodule's name may hold slashes, so folders without a HEAD can lie between.
    groups = {"modules", "worktrees"}.intersection(names) if depth == 0 or "HEAD" in names else names
    for group in (os.path.join(marker, name) for name in groups if depth < _MAX_MODULE_DEPTH):
        if _is_folder(group) or os.path.islink(group):
            yield from git_settings(group, depth + 1)


def is_harmless(setting: str) -> bool:
    """Whether a new one is only what `git init`, `git clone` or `git worktree add` would write."""
    path = Path(setting)
    if path.is_symlink():
        return False
    if path.name == "hooks":
        return all(name.endswith(".sample") for name in _list(setting))
    content = read_small(path)
    if path.name in ("config", "config.worktree"):
        return len(content) < 1 << 16 and all(map(_HARMLESS_LINE.fullmatch, content.split(b"\n")))
    if path.name == ".git":
        target = os.path.realpath(path.parent / content.decode(errors="replace").removeprefix("gitdir: ").strip("\0\n"))
        return re.search(r"/\.git/(?:modules|worktrees)/", Path(target).as_posix()) is not None
    return path.name in _SETTINGS and (
        path.name == "gitdir" or (content, path.parents[1].name) == (b"../..\n", "worktrees")
    )


def _is_folder(path: str) -> bool:
    return stat.S_ISDIR(mode_of(path))


def _list(folder: str) -> list[str]:
    try:
        return os.listdir(folder) if reopen(folder) else []
    except (FileNotFoundError, NotADirectoryError):
        return []


def git_config(folders: PrivateFolders, root: Path, hidden: Sequence[str]) -> str:
    """The global git settings for commands: what git needs to act as it does for the owner.

    Hidden files are ignored, as `git add -A` would otherwise fail on them.
    """
    patterns = "".join("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in hidden)
    ignored = read_small(owner_ignore_file(owner_settings(root))) + os.fsencode(patterns + "\n")
    own = Setting("core.excludesfile", folders.give("ignore", ignored))
    return folders.give("gitconfig", format_settings([*carried_settings(folders, root), own, *_FIXED]))
