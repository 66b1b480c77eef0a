"""One folder's entries, with what no tool may show set apart. Every walk goes through here."""

from __future__ import annotations

from typing import NamedTuple

from chatgpt_codex.workspace.folders import Folder
from chatgpt_codex.workspace.sensitive import Rules, is_git_data, is_tool_setting


class Guarded(NamedTuple):
    """The paths that a command must be kept from, top-most only."""

    secrets: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    repositories: tuple[str, ...] = ()
    """Each `.git`, be it a folder or a file."""


UNGUARDED = Guarded()


class Entries(NamedTuple):
    files: list[str]
    """The names of regular files and links. As in git, FIFOs, sockets and devices are passed over."""
    folders: list[str]
    guarded: Guarded


def read_entries(folder: Folder, prefix: str, rules: Rules) -> Entries:
    """Raises `OSError`."""
    files, folders, secrets, settings, repositories = [], [], [], [], []
    in_dot_folder = "/." in f"/{prefix}"
    for entry in folder.entries():
        name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
        path = prefix + name
        if name[0] == "." or in_dot_folder or not name.isascii():
            if is_git_data(name):
                repositories.append(path)
                continue
            if is_tool_setting(path) and not is_tool_setting(prefix):
                settings.append(path)
        if rules.is_hidden(path, is_folder):
            secrets.append(path)
        elif is_folder:
            folders.append(name)
        elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
            files.append(name)
    if secrets or settings or repositories:
        return Entries(files, folders, Guarded(tuple(secrets), tuple(settings), tuple(repositories)))
    return Entries(files, folders, UNGUARDED)
