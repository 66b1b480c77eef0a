"""Which writes the broker makes for one job. A rule goes by name, so it holds for files that do not exist yet.

Paths are absolute and hold no links. A check that fails raises `PermissionError`, and is remembered for the result.
"""

from __future__ import annotations

import errno
import filecmp
import functools
import os
import re
import shutil
import stat
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

from chatgpt_codex.commands.sandbox.access import Access, is_within, parents
from chatgpt_codex.commands.sandbox.git_settings import GIT_CONFIGS
from chatgpt_codex.commands.sandbox.git_steps import names_program
from chatgpt_codex.commands.sandbox.profile import SandboxProfile, secret_option
from chatgpt_codex.commands.sandbox.protected import remember_secrets
from chatgpt_codex.commands.sandbox.stand_ins import withheld_folder
from chatgpt_codex.commands.sandbox.submodules import leads_to_work_tree
from chatgpt_codex.commands.sandbox.trusted_settings import UNTRUSTED, ObjectWrites, is_trusted, note_held
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import listed
from chatgpt_codex.state.files import private_folder
from chatgpt_codex.state.grantable import Kind
from chatgpt_codex.workspace.fs import (
    EXPOSING_LINK,
    SettingKind,
    exposes_secrets,
    fold,
    is_git_data,
    is_installed,
    is_unsearched,
    may_be_setting,
    setting_kind,
)
from chatgpt_codex.workspace.git import read_small, refused_keys

MAX_CHECKED_BYTES = 8 << 20
_KEPT_REFUSALS = 3
_REMEMBERED_PATHS = 256
_DEEP_CHARACTERS = 300
_GIT_FILE = re.compile(r"gitdir: (?:(?:\.\./)+\.git|(/.*?))/(?:modules|worktrees)/(?!(?:.*/)?\.\.(?:/|\n?\Z)).+\n?")
_RUNS_CODE = "can make another tool run code, so a command may not write it"


class _Rule(NamedTuple):
    access: Access
    path: str
    """What the rule names."""
    top: str
    """The brokered folder around it. Empty if there is none."""


class WriteRules:
    def __init__(self, profile: SandboxProfile) -> None:
        self._profile, self._rules, self._root = profile, profile.rules, str(profile.root)
        self._tops = frozenset(profile.brokered)
        self._records = profile.scratch.temp.with_name("settings")
        self._secrets = {f"{self._root}/{name}" for name in profile.secrets}
        self.open_secrets = {f"{self._root}/{name}" for name in profile.open_secrets}
        """The files with a secret's name that hold nothing which the job may not know."""
        self.refusals: dict[str, str] = {}
        """Each problem, with the option of `authorize` that lifts it."""
        self.held_back: list[tuple[Kind, str]] = []
        """The secret files among those, as the owner can be asked for them."""
        self._objects: ObjectWrites | None = None
        self._rule_of = functools.lru_cache(_REMEMBERED_PATHS)(self._find_rule)
        self._is_ordinary = functools.lru_cache(_REMEMBERED_PATHS)(self._find_ordinary)

    @functools.cached_property
    def _pinned(self) -> set[str]:
        """A secret is known by its name, and so may move with its folder."""
        return {*self._tops, *(parent for path in self._rules.keys() - self._secrets for parent in parents(path))}

    def close(self) -> None:
        if self._objects:
            self._objects.close()

    def top_of(self, path: str) -> str:
        """The brokered folder that holds `path`. Empty if there is none."""
        return self._rule_of(path).top

    def check_visible(self, path: str) -> None:
        if (rule := self._rule_of(path)).access is Access.NONE and not (
            path in self._secrets and self._original_of(path)
        ):
            self._refuse_hidden(rule.path)

    def may_change(self, path: str, mode: int) -> bool:
        return self._rule_of(path).access is Access.WRITE and self._kind(path, mode) is SettingKind.NONE

    def is_git_config(self, path: str) -> bool:
        return self._kind(path, stat.S_IFREG) is SettingKind.GIT_CONFIG

    def is_git_steps(self, path: str) -> bool:
        return self._kind(path, stat.S_IFREG) is SettingKind.GIT_STEPS

    def is_staged(self, path: str) -> bool:
        """Whether git may write it, if the content passes `check_content`."""
        return self._kind(path, stat.S_IFREG) in (SettingKind.TOOL, SettingKind.GIT_POINTER, SettingKind.GIT_STEPS)

    def is_shared(self, path: str, info: os.stat_result) -> bool:
        """Whether it is a hard link into a store, as a package or one of git's objects may be."""
        return (
            info.st_nlink > 1 and stat.S_ISREG(info.st_mode) and (is_git_data(path) or is_installed(self._name(path)))
        )

    def makes_repository(self, path: str) -> bool:
        """Whether a file of this name would make its folder a bare repository. Refuses if that had hooks."""
        folder, _, name = path.rpartition("/")
        if self._is_ordinary(path) or fold(name) != "head" or is_git_data(self._name(path)):
            return False
        hooks = f"{folder}/hooks"
        names = [f"hooks/{name}" for name in os.listdir(hooks)] if os.path.isdir(hooks) else []
        for name in (*GIT_CONFIGS, "commondir", "hooks", *names):
            mode = os.lstat(f"{folder}/{name}").st_mode if os.path.lexists(f"{folder}/{name}") else stat.S_IFDIR
            if setting_kind(f".git/{name}", mode) not in (SettingKind.NONE, SettingKind.GIT_CONFIG):
                self._refuse(path, f"would make `{name}` beside it git's, and that {_RUNS_CODE}")
        return True

    def check_make(self, path: str, kind: int, is_git: Callable[[], bool]) -> None:
        self._check_rule(path, moves=kind != stat.S_IFDIR)
        self._keep_work_tree(path, kind)
        setting = self._kind(path, kind)
        if setting is not SettingKind.NONE and not (kind == stat.S_IFDIR and is_git()):
            self._refuse_setting(path, setting)
        if kind != stat.S_IFDIR:
            self._note_written(path)

    def check_symlink(self, path: str, text: str) -> None:
        if self._exposes_secrets(path, text):
            self._refuse(path, f"{EXPOSING_LINK}. Copy the file instead")
        if self._leads_to_private_folder(path, text):
            self._refuse(path, "cannot be a link into HOME, which is a cache. Copy instead")

    def check_change(self, path: str, info: os.stat_result) -> None:
        """For a write to the content of what is there."""
        self._check_existing(path, info)
        if (setting := self._kind(path, info.st_mode)) is not SettingKind.NONE:
            self._refuse_setting(path, setting)
        self._note_written(path)

    def check_alter(self, path: str, info: os.stat_result) -> None:
        """For a change of mode, owner, times or attributes. `git init` tries the config's mode."""
        self._check_existing(path, info)
        setting = self._kind(path, info.st_mode)
        is_free = setting in (SettingKind.NONE, SettingKind.GIT_CONFIG, SettingKind.GIT_STEPS)
        if not is_free and not stat.S_ISDIR(info.st_mode):
            self._refuse_setting(path, setting)

    def check_remove(self, path: str, info: os.stat_result, is_git: Callable[[], bool]) -> None:
        """Git's own settings go with their repository. A tool's go only in a checkout."""
        if self._is_owners_secret(path, info) and (original := self._original_of(path)):
            if not filecmp.cmp(path, original, shallow=False):
                shutil.copy(path, private_folder(withheld_folder(self._profile.scratch)))
            self._secrets.discard(path)
            self._rules = {other: access for other, access in self._rules.items() if other != path}
            self._rule_of.cache_clear()
            return
        self._check_existing(path, info, moves=not stat.S_ISDIR(info.st_mode) or path in self._tops)
        if not stat.S_ISDIR(info.st_mode) and self._kind(path, info.st_mode) is SettingKind.TOOL:
            if not (stat.S_ISREG(info.st_mode) and info.st_size <= MAX_CHECKED_BYTES and is_git()):
                self._refuse_setting(path, SettingKind.TOOL)
            note_held(self._records, self._name(path), Path(path).read_bytes())

    def check_link(self, path: str, info: os.stat_result, new_path: str) -> None:
        self.check_change(path, info)
        if self._has_secret_name(path) or self._has_secret_name(new_path):
            # What the owner later saves in it would show under the other name. Programs answer this error by copying.
            raise OSError(errno.EXDEV, "")
        if stat.S_ISLNK(info.st_mode):
            self.check_symlink(new_path, os.readlink(path))
        self._keep_shared(path, info, new_path)

    def check_move(self, source: str, target: str, suffix: str, info: os.stat_result) -> None:
        """For what lies at `suffix` below a `source` that is renamed. A setting may move along with its project."""
        old, new, mode = source + suffix, target + suffix, info.st_mode
        self._keep_shared(old, info, new)
        self._keep_work_tree(new, mode)
        # One that the owner made may move along with its folder.
        if stat.S_ISLNK(mode) and not (suffix and self._exposes_secrets(old, os.readlink(old))):
            self.check_symlink(new, os.readlink(old))
        if self._is_ordinary(old) and self._is_ordinary(new):
            return
        if suffix and self._is_owners_secret(old, info) and self._stays_secret(old, new):
            self._check_rule(new, moves=True)
            self.open_secrets.discard(new)
            remember_secrets(self._profile.scratch, [new[len(self._root) + 1 :]])
            return
        self._check_existing(old, info, moves=True)
        self._check_rule(new, moves=True)
        before, after = self._kind(old, mode, by_name=True), self._kind(new, mode)
        if not (suffix and before is after is setting_kind(suffix[1:], mode)):
            for path, setting in ((old, before), (new, after)):
                if setting is not SettingKind.NONE:
                    self._refuse_setting(path, setting)
        if not suffix and stat.S_ISDIR(mode) and is_git_data(self._name(old)) and not is_git_data(self._name(new)):
            self._refuse(old, "is git's own data, so it cannot be moved out", "--allow unconfined")
        self._note_written(new)

    def check_content(self, path: str, old: bytes, new: bytes) -> None:
        """For a fresh copy of a setting, which is to hold `new`."""
        self._check_rule(path, moves=True)
        name, setting = self._name(path), self._kind(path, stat.S_IFREG)
        try:
            if len(new) > MAX_CHECKED_BYTES:
                self._refuse(
                    path, f"is checked before it is written, and so may hold at most {MAX_CHECKED_BYTES:,} bytes"
                )
            elif setting is SettingKind.TOOL:
                if not (is_within(path, self._root) and is_trusted(self._profile.root, name, new, self._records)):
                    self._refuse(path, f"was not written. {UNTRUSTED.rstrip('.')}", "--allow tool-settings")
                note_held(self._records, name, old)
            elif setting is SettingKind.GIT_POINTER:
                if not self._points_inside(path, os.fsdecode(new)):
                    self._refuse(path, "would point git to settings that no rule guards")
            elif setting is SettingKind.GIT_STEPS:
                if names_program(fold(os.path.basename(path)), new):
                    self._refuse(path, "would make git run a merge strategy that is not its own")
            elif keys := refused_keys(old, new, self._profile.root):
                named = listed(keys, spell="`{}`".format)
                self._refuse(
                    path, f"stays as it was: a command may not change {named}, which could make git run a program"
                )
        except BridgeError as error:
            self._refuse(path, f"could not be checked ({error.message})")

    def _points_inside(self, path: str, text: str) -> bool:
        """By a way on which no command can put a link, wherever it moves the file."""
        if fold(os.path.basename(path)) != ".git":
            return text == "../..\n" and path.split("/")[-3] == "worktrees" and is_git_data(self._name(path))
        pointer = _GIT_FILE.fullmatch(text)
        return pointer is not None and pointer[1] in (None, f"{self._root}/.git", self._profile.git_folder)

    def _name(self, path: str) -> str:
        """The path as the rules for names see it."""
        top = self.top_of(path)
        return (
            ".git" + path[len(top) :]
            if top == self._profile.git_folder or top.endswith("/.git")
            else path[len(top) + 1 :]
        )

    def _kind(self, path: str, mode: int, by_name: bool = False) -> SettingKind:
        if self._is_ordinary(path):
            return SettingKind.NONE
        kind = setting_kind(self._name(path), mode, None if by_name else path)
        return SettingKind.NONE if kind is SettingKind.TOOL and self._profile.tool_settings else kind

    def _find_rule(self, path: str) -> _Rule:
        access = self._rules.get(path)
        if access is Access.WRITE or not path:
            return _Rule(access or Access.NONE, path, path if path in self._tops else "")
        # The folder's rule is most often remembered, and a deep path must not recurse far.
        folder = path.rpartition("/")[0]
        while len(folder) > _DEEP_CHARACTERS and folder not in self._rules:
            folder = folder.rpartition("/")[0]
        around = self._rule_of(folder)
        return around if access is None else _Rule(access, path, around.top)

    def _find_ordinary(self, path: str) -> bool:
        """Whether no rule could be about `path`, whatever is there. Most writes are, and need no other check."""
        is_free = self._rule_of(path).access is Access.WRITE and path not in self._pinned
        return is_free and not may_be_setting(self._name(path)) and not self._has_secret_name(path)

    def _check_rule(self, path: str, moves: bool) -> None:
        access, ruled, _ = self._rule_of(path)
        if access is Access.NONE:
            self._refuse_hidden(ruled)
        if access is Access.READ:
            self._refuse(path, "is read-only here, as a linked setting or a read-only workspace is")
        if moves and path in self._pinned:
            self._refuse(path, "holds a secret or protected file, so it cannot be moved", "--allow unconfined")

    def _check_existing(self, path: str, info: os.stat_result, moves: bool = False) -> None:
        if self._is_ordinary(path):
            return
        self._check_rule(path, moves)
        if self._is_owners_secret(path, info):
            self._refuse_hidden(path)

    def _is_owners_secret(self, path: str, info: os.stat_result) -> bool:
        """The profile has a rule for each secret that was there when the job began. This finds later ones too."""
        if not stat.S_ISREG(info.st_mode) or path in self.open_secrets or not self._has_secret_name(path):
            return False
        return path in self._secrets or not self._profile.authored.holds(read_small(Path(path)))

    def _stays_secret(self, old: str, new: str) -> bool:
        """Whether a secret file is as well hidden under the new path. Only its name must make it so."""
        has_rule_above = self._rule_of(os.path.dirname(old)).access is not Access.WRITE
        is_setting = any(self._kind(path, stat.S_IFREG) is not SettingKind.NONE for path in (old, new))
        return not has_rule_above and not is_setting and self._has_secret_name(new) and not is_git_data(new)

    def _original_of(self, path: str) -> str:
        """For a secret in build output, the file of that name in a folder above. A command may delete such a copy."""
        folder, name = os.path.split(path)
        is_output = self._profile.is_output
        if self._rule_of(folder).access is not Access.WRITE or not is_output(self._name(path)):
            return ""
        others = (f"{above}/{name}" for above in parents(folder) if is_within(above, self._root))
        return next((other for other in others if os.path.isfile(other) and not is_output(self._name(other))), "")

    def _has_secret_name(self, path: str) -> bool:
        name = path[len(self._root) + 1 :]
        rules = self._profile.secret_rules
        return is_within(path, self._root) and not rules.is_package_file(name) and rules.is_hidden(name)

    def _exposes_secrets(self, path: str, text: str) -> bool:
        profile, name = self._profile, path.removeprefix(f"{self._root}/")
        return name != path and exposes_secrets(profile.secret_rules, profile.root, name, text)

    def _leads_to_private_folder(self, path: str, text: str) -> bool:
        """Only packages and build output may, and an environment's link to the program that runs it."""
        name, private = self._name(path), self._profile.scratch.home.parent
        if is_unsearched(name) or self._profile.is_output(f"{name}/any"):
            return False
        target = os.path.realpath(os.path.join(os.path.dirname(path), text))
        is_program = os.path.isfile(target) and os.access(target, os.X_OK) and "/bin/" in f"/{name}"
        return not is_program and (private.name in text or is_within(target, str(private)))

    def _note_written(self, path: str) -> None:
        if self._is_ordinary(path):
            return
        self._objects = self._objects or ObjectWrites(self._records, self._profile.root)
        self._objects.note(path)
        if self._has_secret_name(path):
            self.open_secrets.add(path)

    def _keep_work_tree(self, path: str, mode: int) -> None:
        if stat.S_ISLNK(mode) and not is_installed(self._name(path)) and leads_to_work_tree(path, self.top_of(path)):
            self._refuse(path, "is a submodule's folder, so it cannot be a link. Run `git submodule deinit` first")

    def _keep_shared(self, path: str, info: os.stat_result, new_path: str) -> None:
        """Under another name, a write would reach the store. Programs answer this error by copying."""
        if self.is_shared(path, info) and not self.is_shared(new_path, info):
            raise OSError(errno.EXDEV, "")

    def _refuse_hidden(self, path: str) -> NoReturn:
        name = self._name(path)
        is_secret = is_within(path, self._root) and not self._profile.secret_rules.is_private(name)
        option = secret_option(name) if is_secret else ""
        if is_secret and len(self.held_back) < _KEPT_REFUSALS:
            self.held_back.append(("secret", name))
        self._refuse(path, f"is {'secret' if is_secret else 'private'}, so it cannot be read, changed or moved", option)

    def _refuse_setting(self, path: str, setting: SettingKind) -> NoReturn:
        if setting is SettingKind.GIT_CONFIG:
            self._refuse(path, "is written only through `git config`, which lets each key be checked")
        if setting is SettingKind.GIT_STEPS:
            self._refuse(path, "is checked before it is written, so change it with `sed -i` or `cp`")
        self._refuse(path, _RUNS_CODE, "--allow tool-settings" if setting is SettingKind.TOOL else "--allow unconfined")

    def _refuse(self, path: str, problem: str, option: str = "") -> NoReturn:
        if len(self.refusals) < _KEPT_REFUSALS:
            name = path[len(self._root) + 1 :] if is_within(path, self._root) else path
            self.refusals[f"`{name or '.'}` {problem}"] = option
        raise PermissionError(errno.EACCES, problem)
