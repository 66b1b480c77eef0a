"""Which files make a program outside the sandbox run code: other tools' settings, and git's."""

from __future__ import annotations

import enum
import itertools
import os
import stat

from chatgpt_codex.workspace.fs.dependencies import INSTALLED_FOLDERS
from chatgpt_codex.workspace.fs.secrets import TOOL_SETTINGS, fold, is_tool_setting

_SETTING_FOLDERS = frozenset(setting.partition("/")[0] for setting in TOOL_SETTINGS)


class SettingKind(enum.Enum):
    NONE = enum.auto()
    TOOL = enum.auto()
    GIT_CONFIG = enum.auto()
    GIT_POINTER = enum.auto()
    """It leads git to another folder's settings."""
    GIT_STEPS = enum.auto()
    """What is left of a rebase or cherry-pick, which may name a program."""
    GIT_HOOK = enum.auto()
    """A hook, or anything else of git's that no content makes harmless."""


_GIT_FILES = {
    "config": SettingKind.GIT_CONFIG,
    "config.worktree": SettingKind.GIT_CONFIG,
    "commondir": SettingKind.GIT_POINTER,
    "hooks": SettingKind.GIT_HOOK,
    "alternates": SettingKind.GIT_HOOK,
}
_STEPS = (["rebase-merge", "git-rebase-todo"], ["rebase-merge", "strategy"], ["sequencer", "opts"])
_GIT_FOLDERS = frozenset(("hooks", *(folder for folder, _ in _STEPS)))
_TELLING_NAMES = frozenset((".git", "head", *_GIT_FOLDERS, *_SETTING_FOLDERS, *_GIT_FILES))


def may_be_setting(relative: str) -> bool:
    """False for most names: for those that `setting_kind` and `is_bare_repository_setting` pass whatever they hold."""
    return not _TELLING_NAMES.isdisjoint(fold(relative).split("/"))


def setting_kind(relative: str, mode: int, path: str | None = None) -> SettingKind:
    """Of something with that name and `mode`. With its absolute `path`, a bare repository is recognised too."""
    names = fold(relative).split("/")
    if ".git" in names:
        inside = names[names.index(".git") + 1 :]
        # Branches may have any name.
        is_ref = inside[:1] in (["refs"], ["logs"]) and ".git" not in inside
        # Git would wait on a FIFO, also where the bridge runs it.
        if stat.S_ISLNK(mode) or stat.S_ISFIFO(mode) or (names[-1] == ".git" and not stat.S_ISDIR(mode)):
            return SettingKind.GIT_POINTER if stat.S_ISREG(mode) else SettingKind.GIT_HOOK
        return SettingKind.NONE if is_ref else _git_kind(inside, mode)
    own = list(itertools.takewhile(lambda name: name not in INSTALLED_FOLDERS, names))
    if is_tool_setting("/".join(own)) or (stat.S_ISLNK(mode) and own == names and names[-1] in _SETTING_FOLDERS):
        return SettingKind.TOOL
    for count in range(1, len(names) + 1):
        kind = _git_kind(names[-count:], mode) if count == 1 or names[-count] in _GIT_FOLDERS else SettingKind.NONE
        if path and kind is not SettingKind.NONE and _is_head(path.rsplit("/", count)[0] + "/HEAD"):
            return kind
    return SettingKind.NONE


def is_bare_repository_setting(relative: str, path: str) -> bool:
    """Whether a file there would be a setting of a bare repository, or by being its `HEAD` would make one."""
    if fold(os.path.basename(relative)) == "head":
        return not _is_head(path) and os.path.basename(relative).isupper()
    return setting_kind(relative, stat.S_IFREG, path.replace(os.sep, "/")) not in (SettingKind.NONE, SettingKind.TOOL)


def _is_head(path: str) -> bool:
    """Git takes a link for one, wherever it leads."""
    return os.path.islink(path) or (os.path.lexists(path) and not os.path.isdir(path))


def _git_kind(names: list[str], mode: int) -> SettingKind:
    """`names` start inside the repository's folder."""
    if stat.S_ISDIR(mode):
        return SettingKind.NONE
    if "hooks" in names[:-1] and not names[-1].endswith(".sample"):
        return SettingKind.GIT_HOOK
    kind = SettingKind.GIT_STEPS if names[-2:] in _STEPS else _GIT_FILES.get(names[-1], SettingKind.NONE)
    return kind if kind is SettingKind.NONE or stat.S_ISREG(mode) else SettingKind.GIT_HOOK
