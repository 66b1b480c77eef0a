"""The three effects, shared by the tools that have them and the credentials that are granted them."""

from __future__ import annotations

import enum


class Effect(enum.Enum):
    """What a tool can do. The values are also the OAuth scopes, and each implies those before it."""

    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"

    def covers(self, other: Effect) -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {effect: rank for rank, effect in enumerate(Effect)}
