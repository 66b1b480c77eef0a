"""What a change left, stored as the part in which it differs from what it replaced."""

from __future__ import annotations

import struct
from collections.abc import Iterable

from chatgpt_codex.workspace.fs.content import Change
from chatgpt_codex.workspace.fs.text import shared_ends

DELTA_BYTES = 2 << 20
"""The most that is stored for one edit or command."""
_ENDS = struct.Struct("<II")


def deltas_of(changes: Iterable[Change]) -> dict[str, bytes]:
    """By path, those that fit."""
    deltas, room = {}, DELTA_BYTES
    for path, before, after in changes:
        if after and not after.is_reference:
            delta = make_delta(before.read() if before else b"", after.read())
            if len(delta) <= room:
                deltas[path], room = delta, room - len(delta)
    return deltas


def make_delta(old: bytes, new: bytes) -> bytes:
    head, tail = shared_ends(old, new)
    return _ENDS.pack(head, tail) + new[head : len(new) - tail]


def apply_delta(old: bytes, delta: bytes) -> bytes:
    head, tail = _ENDS.unpack_from(delta)
    return old[:head] + delta[_ENDS.size :] + old[len(old) - tail :]
