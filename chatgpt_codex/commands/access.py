"""Rules over absolute, link-free paths: the longest that matches decides, and anything unmatched is out of reach."""

from __future__ import annotations

import enum
import os
from collections.abc import Iterator, Mapping


class Access(enum.Enum):
    NONE = "none"
    READ = "read"
    WRITE = "write"


Rules = Mapping[str, Access]


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, innermost first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def access_to(rules: Rules, path: str) -> Access:
    return rules.get(path) or access_around(rules, path)


def access_around(rules: Rules, path: str) -> Access:
    """What would hold for `path` without a rule of its own."""
    return next((rules[parent] for parent in parents(path) if parent in rules), Access.NONE)
