"""Reading one folder, with secrets and git's data left out. Every walk of a workspace goes through here."""

from __future__ import annotations

from typing import NamedTuple

from chatgpt_codex.workspace.fs.directory import DirHandle
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.secrets import SecretRules, fold, is_git_data, is_tool_setting


class ProtectedPaths(NamedTuple):
    """The paths that a command must be kept from, top-most only."""

    secrets: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    repositories: tuple[str, ...] = ()
    """Each `.git`, be it a folder or a file."""


class DirEntries(NamedTuple):
    """The names in one folder that tools may show."""

    files: list[str]
    """The names of regular files and links. As in git, FIFOs, sockets and devices are passed over."""
    folders: list[str]
    protected: ProtectedPaths


def read_entries(folder: DirHandle, prefix: str, rules: SecretRules) -> DirEntries:
    """Raises `OSError`."""
    files, folders, links, others = [], [], [], []
    for entry in folder.entries():
        if entry.is_file(follow_symlinks=False):
            files.append(entry.name)
        elif entry.is_symlink():
            links.append(entry.name)
        elif entry.is_dir(follow_symlinks=False):
            folders.append(entry.name)
        else:
            others.append(entry.name)
    if links and rules.links:
        rules.links.follow(rules, [prefix + name for name in links])
    files += links
    secret = rules.hidden_among(prefix, files + others)
    secret.update([name for name in folders if rules.is_hidden(prefix + name, folder=True)])
    names = files + folders + others
    # Whatever else is protected has a name that begins with a dot, in some spelling.
    if not secret and "/." not in fold("/".join(("", prefix, *names))):
        return DirEntries(files, folders, ProtectedPaths())
    repositories = set(filter(is_git_data, names))
    settings = [] if is_tool_setting(prefix) else [name for name in names if is_tool_setting(prefix + name)]
    protected = ProtectedPaths(
        *(tuple(prefix + name for name in sorted(part)) for part in (secret, settings, repositories))
    )
    secret |= repositories
    return DirEntries(
        [name for name in files if name not in secret], [name for name in folders if name not in secret], protected
    )


def entries_of(paths: PathSandbox, relative: str) -> DirEntries:
    """`read_entries` for a folder that a caller named. A failure is worded for that caller."""
    try:
        with paths.folder(relative) as folder:
            return read_entries(folder, f"{relative}/".lstrip("/"), paths.rules())
    except OSError as error:
        raise paths.explain(relative, error) from error
