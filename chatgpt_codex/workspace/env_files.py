"""Files of keys and values, such as `.env` and `.npmrc`, and the copy of one that commands get.

The copy is written afresh from the keys that were recognised. Comments, and whatever else might be part of a value,
never reach it. Programs disagree on where an oddly quoted value ends, so after one only plain keys count, and all
their values are withheld.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from chatgpt_codex.workspace.redaction import SECRET_VARIABLE

PLACEHOLDER = "withheld-secret"
_DOTENV_NAME = r"\.env(?:[._-].*)?|.*\.env|\.envrc|\.flaskenv|\.dev\.vars(?:\..*)?"
_INI_NAMES = (".npmrc", ".pypirc", ".my.cnf")
_ASSIGNMENT = r"[ \t]*(export[ \t]+)?(?://\S*:)?((?:@[\w.-]+:)?[A-Za-z_][\w.-]{0,99})[ \t]*=[ \t]*"
_QUOTED = r"""(?s)(["'`])((?:\\.|(?!\1)[^\\])*)\1[ \t]*(?:#[^\n]*)?(?=\n|\Z)"""
# A backslash continues a line, but not a comment.
_REST_OF_LINE = r"(?m)^[ \t]*[#;].*|(?:\\\n|(?!(?<=[ \t])#).)*.*"
_SECTION = r"\[[a-z][a-z-]{0,19}\]"
_PLAIN_KEY = r"[A-Z]+(?:_[A-Z0-9]+)+"
_SECRET_KEY = r"(?i)pass|pwd|pw\b|pin\b|secret|token|key|salt|seed|code|otp|auth|cred|private|sign|hook"
_HARMLESS = r"""(?xi)
    true|false|yes|no|on|off|0|1|null|none|dev(?:elopment)?|prod(?:uction)?|test(?:ing)?|staging|local
  | trace|debug|info|warn(?:ing)?|error|silent|verbose|utc|utf-?8|en(?:[-_]us)?
  | (?:[a-z+]{2,20}://)? (?:localhost|127\.0\.0\.1|0\.0\.0\.0) (?::\d{1,5})? (?:/(?:api|v\d|\d|graphql))* /?
"""
_COUNT_KEY = r"(?i)(?:^|[_.-])(?:port|timeout|ttl|size|limit|max|min|workers|threads|retries|interval)(?:$|[_.-])"
_REGISTRY = r"https?://[a-z][a-z0-9.-]*(?::\d+)?(?:/[a-z-]{1,12}){0,3}/?"


class Entry(NamedTuple):
    prefix: str
    """`export `, or nothing."""
    key: str
    """Empty for the heading of a section, which is then the value."""
    value: str
    is_certain: bool
    quote: str = ""


class MaskedCopy(NamedTuple):
    content: bytes
    withheld: tuple[str, ...]
    """The keys that have a placeholder."""


def is_env_file(name: str) -> bool:
    return name in _INI_NAMES or re.fullmatch(_DOTENV_NAME, name) is not None


def masked_copy(name: str, content: bytes, templates: Iterable[bytes] = ()) -> MaskedCopy:
    """Of a file whose name `is_env_file`. A value that a template gives the same key is no secret."""
    public = {(entry.key, entry.value) for template in templates for entry in _entries(template)}
    is_ini, lines, withheld = name in _INI_NAMES, [], []
    for entry in _entries(content):
        prefix, key, value, is_certain, quote = entry
        if not key:
            lines += [value] * is_ini
        elif is_certain and ((key, value) in public or _is_harmless(entry, is_ini)):
            lines.append(f"{prefix}{key}={quote}{value}{quote}")
        else:
            withheld.append(key)
            # npm refuses to run with a credential that names no registry, and the registry's path may be secret too.
            lines += [f"{prefix}{key}={PLACEHOLDER}"] * (not is_ini or not key.startswith("_"))
    return MaskedCopy(os.fsencode("".join(line + "\n" for line in lines)), tuple(dict.fromkeys(withheld)))


def secret_values(content: bytes) -> set[str]:
    """Each line of each value that is not plainly harmless."""
    values = (entry.value for entry in _entries(content) if entry.key and not _is_harmless(entry, True))
    return {line.strip() for value in values for line in re.split(r"\n|\\n", value)}


def _entries(content: bytes) -> Iterator[Entry]:
    text = os.fsdecode(content).removeprefix("\ufeff").replace("\r\n", "\n")
    assignment, in_quotes, rest_of_line = re.compile(_ASSIGNMENT, re.A), re.compile(_QUOTED), re.compile(_REST_OF_LINE)
    position, is_certain = 0, True
    while position < len(text):
        start = assignment.match(text, position)
        # Once a quote has failed to close, looking for the end of each later one would take quadratic time.
        quoted = in_quotes.match(text, start.end()) if start and is_certain else None
        rest = quoted or rest_of_line.match(text, start.end() if start else position)
        assert rest
        position, line = rest.end() + 1, rest[0].strip()
        if start:
            value = quoted[2] if quoted else re.split(r"\s#", " " + line if " " in start[0][-1] else line)[0].strip()
            is_odd = not quoted and re.search(r"""["'`({\[]|<<|-----BEGIN""", re.sub(r"\$\{\w+\}", "", value))
            # The last line of base64 looks like a key with no value.
            is_key = value.strip("=") or re.fullmatch(r"[A-Z_]+|\w*_\w*|[a-z.-]+", start[2])
            if is_key and (is_certain or re.fullmatch(_PLAIN_KEY, start[2])):
                yield Entry(
                    "export " * bool(start[1]), start[2], value, is_certain and not is_odd, quoted[1] if quoted else ""
                )
            is_certain = is_certain and not is_odd
        elif is_certain and re.fullmatch(_SECTION, line):
            yield Entry("", "", line, True)
        elif line and not line.startswith(("#", ";")):
            is_certain = False


def _is_harmless(entry: Entry, is_ini: bool) -> bool:
    key, value = entry.key, entry.value
    if not value or value.lower() in ("true", "false"):
        return True
    if SECRET_VARIABLE.search(key) or re.search(_SECRET_KEY, key):
        return False
    return bool(
        re.fullmatch(_HARMLESS, value)
        or (re.search(_COUNT_KEY, key) and re.fullmatch(r"[0-9]{1,6}", value))
        or (is_ini and key.endswith(("registry", "repository")) and re.fullmatch(_REGISTRY, value))
        or (is_ini and key in ("node-linker", "save-prefix", "install-strategy") and len(value) < len("isolated "))
    )
