"""The profile of a program that works on a copy of one file, such as a converter."""

from __future__ import annotations

import os
from pathlib import Path

from chatgpt_codex.commands.sandbox.access import Access, access_to
from chatgpt_codex.commands.sandbox.private_folders import PrivateFolders
from chatgpt_codex.commands.sandbox.profile import SandboxProfile
from chatgpt_codex.commands.sandbox.toolchains.folders import find_toolchains
from chatgpt_codex.state.home import State


def isolated_profile(state: State, folder: Path) -> SandboxProfile:
    """It reads the installed programs and its own root, which is made in the empty `folder`, and no workspace.

    Nothing that the owner allowed commands widens it.
    """
    toolchains, folder = find_toolchains(state), folder.resolve()
    root, scratch = folder / "root", PrivateFolders(folder / "home", folder / "tmp", folder / "given")
    rules = dict.fromkeys(toolchains.readable.values(), Access.READ)
    private = list(map(str, (*state.config.read().folders, *state.private_paths)))
    closed = [*toolchains.hidden, *map(os.path.realpath, private)]
    rules.update({path: Access.NONE for path in closed if access_to(rules, path) is not Access.NONE})
    for path in (root, *scratch):
        path.mkdir()
        rules[str(path)] = Access.WRITE if path == scratch.temp else Access.READ
    return SandboxProfile(
        workspace="",
        root=root,
        origin=root,
        rules=rules,
        network=False,
        scratch=scratch,
        git_config="",
        aliases={path: real for path, real in toolchains.readable.items() if path != real},
    )
