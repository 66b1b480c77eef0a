"""What may go unsaved when a command changes it: dependencies, caches and build output, which can be made again."""

from __future__ import annotations

import re

from chatgpt_codex.workspace.fs.dependencies import DEPENDENCY_FOLDERS
from chatgpt_codex.workspace.inventory.gitignore import IgnoredKind, verdict
from chatgpt_codex.workspace.inventory.tree import ProjectTree

# These count only where git ignores them. A name that often holds results, such as `out` or `tmp`, is not here.
_OUTPUT_FOLDER = re.compile(
    r"[._]?build|cmake-build-.*|CMakeFiles|dist|dist-newstyle|target|obj|_site|DerivedData|zig-out|storybook-static"
    r"|coverage|htmlcov|\.nyc_output|playwright-report|bazel-.*"
    r"|vendor|Pods|\.?venv.*|.*\.(?:egg-info|dSYM)"
    r"|\.(?:.*[-_])?cache|zig-cache|\.(?:output|vite|angular|astro|docusaurus|expo|stack-work)"
)
_OUTPUT_FILE = re.compile(
    r".*\.(?:py[cod]|o|a|so|dylib|class|tsbuildinfo)|\.coverage(?:\..*)?|\.[a-z]*cache|\.DS_Store"
)


def may_go_unsaved(tree: ProjectTree, path: str, folder: bool) -> bool:
    """`path` need not exist, nor the folders above it. This reads nothing from the disk."""
    names = path.split("/")
    folders = names if folder else names[:-1]
    prefix, depth, in_output = "", 0, False
    scope = tree.scope_of("")
    while depth < len(folders) and (inner := tree.scope_of(f"{prefix}{names[depth]}/")):
        # An ignored folder is the project's if git tracks a file in it.
        in_output = in_output or (inner.excluded and _OUTPUT_FOLDER.fullmatch(names[depth]) is not None)
        prefix, depth, scope = f"{prefix}{names[depth]}/", depth + 1, inner
    if depth == len(names) or tree.files.holds(path):
        return False
    if in_output or not DEPENDENCY_FOLDERS.isdisjoint(folders[depth:]):
        return True
    if tree.ignored_children.get(prefix, {}).get(names[depth]) is IgnoredKind.DEPENDENCIES:
        return True
    # The top-most ignored name decides, so that `data/build` is data where `data` is ignored.
    for position, name in enumerate(names[depth:], depth):
        is_folder = position < len(folders)
        if scope and (scope.excluded or verdict(scope.ignore_files, prefix + name, is_folder)):
            return (_OUTPUT_FOLDER if is_folder else _OUTPUT_FILE).fullmatch(name) is not None
        prefix += name + "/"
    return False
