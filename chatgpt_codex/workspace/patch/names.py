"""File names in a unified diff: git's quoting and its `a/` and `b/`."""

from __future__ import annotations

import codecs
import os
import re

NO_FILE = "/dev/null"
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*)"')
_NEEDS_QUOTING = re.compile('[\x00-\x1f\x7f"\\\\\udc80-\udcff]')
# With `diff.mnemonicPrefix`, git writes the other letters.
_PREFIXES = ("a/", "b/", "c/", "i/", "o/", "w/")


def unquote(field: str) -> str:
    """The name in a header, without the date that may follow it."""
    quoted = _QUOTED.match(field)
    if quoted is None:
        return field.partition("\t")[0]
    raw = codecs.decode(quoted[1].encode(errors="surrogateescape"), "unicode_escape").encode("latin-1")
    return raw.decode(errors="surrogateescape")


def quote(name: str) -> str:
    if _NEEDS_QUOTING.search(name) is None:
        return name
    return (
        '"' + _NEEDS_QUOTING.sub(lambda found: "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0])), name) + '"'
    )


def git_name(names: str) -> str:
    """The one file that `diff --git NAMES` names twice, or nothing. Names may hold spaces, so it splits midway."""
    middle = len(names) // 2
    old, new = unprefixed(unquote(names[:middle]), unquote(names[middle + 1 :]))
    return new if old == new else ""


def unprefixed(old: str, new: str) -> tuple[str, str]:
    """Both names as the workspace knows them."""
    if old == NO_FILE or new == NO_FILE:
        return old.removeprefix("a/"), new.removeprefix("b/")
    if old.startswith(_PREFIXES) and new.startswith(_PREFIXES) and old[0] != new[0]:
        return old[2:], new[2:]
    return old, new
