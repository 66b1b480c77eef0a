"""Which paths changed in which generation, for as long as that fits."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

KEPT_PATHS = 50_000


class ChangeLog:
    def __init__(self) -> None:
        self._latest: dict[str, int] = {}
        """Oldest first."""
        self._oldest: int | None = None
        """The earliest generation that can be asked about. Until there is one, nothing is kept."""

    def open(self, generation: int) -> None:
        if self._oldest is None:
            self._oldest = generation

    def note(self, paths: Iterable[str], generation: int) -> None:
        if self._oldest is None:
            return
        for path in paths:
            self._latest.pop(path, None)
            self._latest[path] = generation
        if len(self._latest) > KEPT_PATHS:
            for path in list(itertools.islice(self._latest, len(self._latest) - KEPT_PATHS // 2)):
                self._oldest = self._latest.pop(path)

    def since(self, generation: int) -> set[str] | None:
        if self._oldest is None or generation < self._oldest:
            return None
        return set(itertools.takewhile(lambda path: self._latest[path] > generation, reversed(self._latest)))
