"""The files in which git keeps the rest of a rebase or cherry-pick. The owner may be the one who continues it."""

from __future__ import annotations

import re

IN_SANDBOX = "CHATGPT_CODEX_IN_SANDBOX"
"""A variable that only confined commands have."""
_GUARD = b': "${%b:?a chat wrote this step, so it runs only in the sandbox}"; ' % IN_SANDBOX.encode()
_EXEC_LINE = re.compile(rb"(?m)^([^\S\n]*(?:exec|x)[^\S\n]+)(.*)")
_BUILT_IN = rb"(?:ort|recursive|resolve|octopus|ours|subtree)"


def with_guards(old: bytes, new: bytes) -> bytes:
    """`new`, in which each `exec` line that `old` lacks fails outside the sandbox."""
    known = {line[2] for line in _EXEC_LINE.finditer(old)}
    return _EXEC_LINE.sub(
        lambda line: line[0] if line[2] in known or line[2].startswith(_GUARD) else line[1] + _GUARD + line[2], new
    )


def names_program(name: str, content: bytes) -> bool:
    """Whether the file `name` asks for a merge strategy that is not git's own."""
    if name == "strategy":
        return re.fullmatch(_BUILT_IN + rb"\n?", content) is None
    others = re.sub(rb"(?m)^\tstrategy(?: = %b$|-option )" % _BUILT_IN, b"", content)
    return name == "opts" and (b"strategy" in others.lower() or b"\\" in content)
