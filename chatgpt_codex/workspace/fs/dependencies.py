"""The folders that hold installed packages and tools' caches, known by their names."""

from __future__ import annotations

INSTALLED_FOLDERS = frozenset(("node_modules", "bower_components", ".pnpm-store", "site-packages", "__pypackages__"))
UNSEARCHED_FOLDERS = INSTALLED_FOLDERS | {
    *(".venv", ".tox", ".nox", ".eggs", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis"),
    *(".turbo", ".parcel-cache", ".ipynb_checkpoints", ".gradle", ".terraform", ".dart_tool"),
}
"""Only their top level is searched for secrets."""
# A build may copy the project's secrets into its output, so these are searched to the bottom, as Cargo's `target` is.
DEPENDENCY_FOLDERS = UNSEARCHED_FOLDERS | {".next", ".nuxt", ".svelte-kit"}


def is_installed(relative: str) -> bool:
    """Whether it lies in an installed package. Those come with their authors' settings, which no tool reads there."""
    return not INSTALLED_FOLDERS.isdisjoint(relative.split("/")[:-1])


def is_unsearched(relative: str) -> bool:
    """Whether it is, or lies in, one of `UNSEARCHED_FOLDERS`."""
    return not UNSEARCHED_FOLDERS.isdisjoint(relative.split("/"))
