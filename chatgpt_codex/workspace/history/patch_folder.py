"""The folder that a patch's paths count from, when it comes with a command's `cwd`: that one, or the root."""

from __future__ import annotations

import contextlib
import posixpath
from typing import NamedTuple

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.fs.content import folders_above, is_file
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.history.changeset import ChangeSet
from chatgpt_codex.workspace.history.patching import fits
from chatgpt_codex.workspace.patch.model import Action, FilePatch
from chatgpt_codex.workspace.patch.parse import parse
from chatgpt_codex.workspace.patch.shell import in_folder


class _Misfit(NamedTuple):
    """What speaks against one reading, the weightiest first. A patch that was applied there still fits."""

    missing_files: int
    other_content: int
    new_folders: int


def locate_patch(paths: PathSandbox, patch: str, cwd: str) -> str:
    """`patch` as it applies from the root. It is refused if it suits both folders equally well."""
    files = parse(patch)
    with contextlib.closing(ChangeSet(paths.for_one_edit())) as edit:
        at_root, in_cwd = _misfit(edit, files), _misfit(edit, [file.under(cwd) for file in files])
    relative = (file.path for file in files if not _is_same_under(paths, cwd, file.path))
    if at_root == in_cwd and not at_root.missing_files and (name := next(relative, "")):
        up = "../" * (cwd.count("/") + 1)
        inside = posixpath.join(cwd, name)
        inside = up + inside if paths.lstat(f"{cwd}/{cwd.partition('/')[0]}") else inside
        raise BridgeError(
            "ambiguous_path",
            f"The patch's {quoted(name)} could be under the root or under `cwd`, so nothing was changed or run. "
            f"Write {quoted(inside)} for the one in {quoted(cwd)}, or {quoted(up + name)} for the root's.",
        )
    return in_folder(cwd, patch) if in_cwd < at_root else patch


def _is_same_under(paths: PathSandbox, cwd: str, name: str) -> bool:
    with contextlib.suppress(BridgeError):
        return paths.resolve(name) == paths.resolve(posixpath.join(cwd, name))
    return False


def _misfit(edit: ChangeSet, files: list[FilePatch]) -> _Misfit:
    missing = other = new = 0
    seen = set()
    for file in files:
        try:
            path = edit.paths.resolve(file.path)
            target = edit.paths.resolve(file.destination) if file.destination else path
            new += sum(edit.get(folder) is None for folder in folders_above(target))
            if file.action is not Action.ADD and path not in seen:
                version = edit.get(path) or edit.get(target)
                missing += not is_file(version)
                other += version is not None and not fits(file, version.read())
            seen.add(target)
        except BridgeError as error:
            # A file that may not be read is still one that the patch can mean.
            missing += error.code == "outside_workspace" or not (edit.paths.root / file.path).exists()
    return _Misfit(missing, other, new)
