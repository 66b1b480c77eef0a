"""What one command may read and write, whichever back end enforces it. It is drawn up afresh for each command."""

from __future__ import annotations

import contextlib
import os
import shlex
import stat
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from chatgpt_codex.commands.sandbox.access import Access, AccessRules, access_around, access_to, mode_of, parents
from chatgpt_codex.commands.sandbox.git_settings import GIT_CONFIGS, git_config, git_settings, is_harmless
from chatgpt_codex.commands.sandbox.private_folders import PrivateFolders, prepare_private_folders
from chatgpt_codex.commands.sandbox.protected import find_protected, judge_secrets
from chatgpt_codex.commands.sandbox.stand_ins import (
    StandIn,
    empty_folder,
    holds_git_settings,
    refusing_file,
    stand_in_for,
)
from chatgpt_codex.commands.sandbox.toolchains.caches import SharedCaches, own_store
from chatgpt_codex.commands.sandbox.toolchains.folders import Toolchains, credentials_in, find_toolchains
from chatgpt_codex.state.home import State
from chatgpt_codex.state.permissions import Allowed
from chatgpt_codex.workspace.env_files import is_env_file
from chatgpt_codex.workspace.fs import TOOL_SETTINGS, AuthoredContent, SecretRules, read_one
from chatgpt_codex.workspace.git import Repository, find_repository, read_small
from chatgpt_codex.workspace.inventory import ProtectedPaths, installed_folders
from chatgpt_codex.workspace.workspace import WorkspaceTools

COVER_SAVED: dict[str, Callable[[], object]] = {}
"""For each root with a running job, what covers the secrets saved there. Reading one before would look like the job."""


class SandboxProfile(NamedTuple):
    workspace: str
    root: Path
    origin: Path
    """The workspace's own folder; `root` differs for a planner's work tree."""
    rules: AccessRules
    network: bool
    scratch: PrivateFolders
    git_config: str
    aliases: Mapping[str, str]
    """Links on this machine that lead to readable paths."""
    secrets: Sequence[str] = ()
    """The hidden secret files, and git's configs that hold credentials, relative to `root`."""
    tracked_copies: Mapping[str, str] = {}
    """For a hidden file that git tracks, a copy of the version that git holds, which is no secret."""
    settings: Mapping[str, str] = {}
    """The protected settings that exist, each with its target if it is a link."""
    open_secrets: Sequence[str] = ()
    """The files with a secret's name that are shown all the same, relative to `root`."""
    secret_rules: SecretRules = SecretRules((), (), ())
    tool_settings: bool = False
    """Whether other tools' settings may be written."""
    git_folder: str = ""
    """The folder of the repository at `root`, wherever it lies. Empty if there is none."""
    note_new_repositories: Callable[[], object] = tuple
    """Call it after a command that had no broker."""
    brokered: Sequence[str] = ()
    """The writable folders that are read-only in the sandbox, as the broker makes their writes."""
    caches: SharedCaches = SharedCaches()

    stand_ins: Mapping[str, StandIn] = {}
    """The copies that lack a file's secret values: of env files, and of git's configs."""
    covers: Mapping[str, str] = {}
    """For each hidden secret and each config with credentials, what is mounted over it."""
    gated: bool = False
    """Whether the covers are left out of the sandbox's own mounts, as they are made before its command goes on."""
    shown: Mapping[str, object] = {}
    """The open secrets and the configs without a cover, each with its stat key from before it was judged."""
    included: Sequence[str] = ()
    """The files that git's configs include, relative to `root`."""
    authored: AuthoredContent = AuthoredContent(Path(os.devnull))
    secrets_accepted: bool = False
    """Whether the owner has accepted that commands can read secret files."""
    is_output: Callable[[str], bool] = lambda name: False
    """Whether a relative path lies in dependencies, caches or build output."""

    def is_hidden(self, path: str) -> bool:
        return access_to(self.rules, path) is Access.NONE

    @property
    def authorize(self) -> str:
        """The start of the owner's command that widens it. A folder that is not shared has no name."""
        return "chatgpt-codex authorize" + f" --workspace {self.workspace}" * bool(self.workspace)

    @property
    def guarded(self) -> list[str]:
        """The paths that are kept from a command inside a folder that it can write."""
        rules = self.rules
        return [p for p in rules if rules[p] is not Access.WRITE and access_around(rules, p) is Access.WRITE]

    @property
    def pinned(self) -> set[str]:
        """The folders that must not be renamed, lest a guarded path move out from under its rule."""
        above = {parent for path in self.guarded for parent in parents(path)}
        return {path for path in above if path not in self.rules and access_to(self.rules, path) is Access.WRITE}


def secret_option(secret: str) -> str:
    """The option of `authorize` that opens one file."""
    return f"--secret {shlex.quote('/' + secret)}"


def build_profile(
    state: State,
    workspace: WorkspaceTools,
    folder: Path | None = None,
    brokered: bool = False,
    toolchains: Toolchains | None = None,
) -> SandboxProfile:
    """For a command in the workspace, or in `folder`, a work tree of it."""
    allowed, toolchains = state.permissions.read().of(workspace.name), toolchains or find_toolchains(state)
    root = workspace.root if folder is None else folder.resolve()
    scratch = prepare_private_folders(state, workspace.root, toolchains)
    repository = find_repository(root)
    rules = _surroundings(state, workspace.root, allowed, toolchains)
    rules.update(_own_folders(workspace, scratch, root, repository))
    tops = [path for path, access in rules.items() if access is Access.WRITE]
    if root == workspace.root:
        rules.update(
            (str(root / name), Access.READ) for name in workspace.paths.read_only_folders() if mode_of(root / name)
        )
    rules.update({str(scratch.home): Access.WRITE, str(scratch.temp): Access.WRITE, str(scratch.given): Access.READ})
    rules[str(own_store(scratch.home))] = Access.WRITE
    rules.update(dict.fromkeys(map(str, state.private_paths), Access.NONE))

    COVER_SAVED.get(str(root), tuple)()
    guarded, made = find_protected(workspace, scratch, root)
    # The state has a rule of its own, and a link is judged by where it leads.
    private_paths = set(map(str, state.private_paths))
    private = [name for name in guarded.secrets if _join(root, name) in private_paths]
    named = [name for name in guarded.secrets if name not in private and not os.path.islink(_join(root, name))]
    secrets = judge_secrets(workspace.paths, root, repository, named)
    rules.update((_join(root, name), Access.NONE) for name in secrets.hidden)

    git_folders = [root / ".git", *(Path(path, ".git") for path in allowed.writable_folders)]
    git_folders += [repository.common_dir] if repository and repository.top == root else []
    settings = _settings(root, _without_plain(root, guarded, made), git_folders, allowed.tool_settings)
    # The broker knows a setting by its name, but not what a link of that name leads to.
    protected = [
        os.path.realpath(path) if target else path for path, target in settings.items() if target or not brokered
    ]
    rules.update(
        {p: Access.READ for p in protected if access_to(rules, p) is Access.WRITE and (brokered or mode_of(p))}
    )
    profile = SandboxProfile(
        workspace=workspace.name,
        root=root,
        origin=workspace.root,
        rules=rules,
        network=allowed.network,
        scratch=scratch,
        git_config=git_config(scratch, workspace.root, [*secrets.untracked, *private]),
        aliases={path: real for path, real in toolchains.readable.items() if path != real},
        secrets=secrets.hidden,
        tracked_copies={str(root / n): scratch.give("tracked", data) for n, data in secrets.tracked_copies.items()},
        settings=settings,
        open_secrets=list(secrets.shown),
        secret_rules=workspace.paths.rules(),
        tool_settings=allowed.tool_settings,
        git_folder=str(repository.common_dir) if repository and repository.top == root else "",
        note_new_repositories=lambda: find_protected(workspace, scratch, root, running=True),
        brokered=tops if brokered else (),
        shown={_join(root, name): key for name, key in secrets.shown.items()},
        included=list(workspace.paths.credentials.included()) if root == workspace.root else (),
        authored=workspace.paths.authored,
        secrets_accepted="secrets" in allowed.accepted,
        is_output=workspace.inventory.may_go_unsaved,
        caches=toolchains.shared(allowed, rules),
    )
    # A repository that a command made is no setting to guard, but the owner may have put a password in it.
    plain = (path for name in made for path in git_settings(_join(root, name)))
    configs = [path for path in (*settings, *plain) if os.path.basename(path) in GIT_CONFIGS]
    return _with_covers(profile, [*configs, *(_join(root, name) for name in profile.included)])


def _join(root: Path, name: str) -> str:
    return f"{root}{os.sep}{name.replace('/', os.sep)}"


def _with_covers(profile: SandboxProfile, configs: Sequence[str]) -> SandboxProfile:
    scratch, hidden = profile.scratch, [_join(profile.root, name) for name in profile.secrets]
    keys = {path: read_one(path) for path in configs if not os.path.islink(path) and not profile.is_hidden(path)}
    untracked = (path for path in hidden if path not in profile.tracked_copies)
    masked = [path for path in untracked if is_env_file(os.path.basename(path)) or holds_git_settings(profile, path)]
    found = {p: stand_in_for(profile, p, read_small(Path(p))) for p in (*keys, *masked) if os.path.isfile(p)}
    stand_ins = {path: stand_in for path, stand_in in found.items() if stand_in}
    folder, file = empty_folder(scratch), refusing_file(scratch)
    covers = {path: folder if os.path.isdir(path) else profile.tracked_copies.get(path, file) for path in hidden}
    covers.update((path, stand_in.source) for path, stand_in in stand_ins.items())
    secrets = [*profile.secrets, *(os.path.relpath(path, profile.root) for path in keys if path in stand_ins)]
    return profile._replace(secrets=secrets, stand_ins=stand_ins, covers=covers, shown={**profile.shown, **keys})


def _surroundings(state: State, root: Path, allowed: Allowed, toolchains: Toolchains) -> dict[str, Access]:
    """Everything but the workspace: the system, toolchains and opened folders, less what is private in them."""
    opened = {path: Access.READ for path in allowed.folders if os.path.realpath(path) == path}
    opened.update({path: Access.WRITE for path in allowed.writable_folders if os.path.realpath(path) == path})
    opened = {path: access for path, access in opened.items() if os.path.exists(path)}
    rules = {path: Access.READ for path in toolchains.readable.values() if access_to(opened, path) is Access.NONE}
    rules.update(opened)
    others = map(str, state.config.read().folders)
    for path in (*toolchains.hidden, *others, *(found for folder in opened for found in credentials_in(folder))):
        if path not in opened and access_to(rules, path) is not Access.NONE:
            rules[path] = Access.NONE
    own = (f"{root}{os.sep}", f"{state.home}{os.sep}")
    return {path: access for path, access in rules.items() if not (path + os.sep).startswith(own)}


def _own_folders(
    workspace: WorkspaceTools, scratch: PrivateFolders, root: Path, repository: Repository | None
) -> dict[str, Access]:
    # A repository that lies above the root also holds files that are not shared.
    git = [repository.common_dir] if repository and repository.top == root else []
    if root == workspace.root:
        return {str(path): Access.WRITE for path in (root, *git) if path != root / ".git"}
    # A planner's work tree borrows what git does not check out, and leaves committing to the bridge.
    origin = workspace.root
    installed = [origin / name for name in installed_folders(origin, workspace.inventory)]
    secrets = [origin / name for name in find_protected(workspace, scratch, origin).guarded.secrets]
    hidden = [origin, *(path for path in secrets if any(map(path.is_relative_to, installed)))]
    return {
        **{str(path): Access.NONE for path in hidden if not path.is_symlink()},
        **{str(path): Access.READ for path in (*installed, *git) if path.resolve() == path},
        str(root): Access.WRITE,
    }


def _without_plain(root: Path, guarded: ProtectedPaths, made: Sequence[str]) -> ProtectedPaths:
    """No mount holds a nested repository that a command made and left plain, so that another can delete it."""
    plain = {name for name in made if all(map(is_harmless, git_settings(str(root / name))))}
    return guarded._replace(repositories=tuple(set(guarded.repositories) - plain))


def _settings(root: Path, guarded: ProtectedPaths, git_folders: Sequence[Path], tools_open: bool) -> dict[str, str]:
    markers = {*map(str, git_folders), *(str(root / name) for name in guarded.repositories)}
    paths = [path for marker in markers for path in git_settings(marker)]
    if not tools_open:
        paths += (str(root / name) for name in guarded.settings)
        # A link named `.vscode` would make settings of files that go by other names.
        paths += filter(os.path.islink, {os.path.join(root, name.partition("/")[0]) for name in TOOL_SETTINGS})
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            found[path] = os.readlink(path) if stat.S_ISLNK(mode_of(path)) else ""
    return found
