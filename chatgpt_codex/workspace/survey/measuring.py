"""The signatures of the project's files. A file has none until it is first measured, as listing needs none."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Iterable, Iterator

from chatgpt_codex.workspace.signatures import Reading, Signature, read_changed, read_many, vouch
from chatgpt_codex.workspace.trail import split

_SHARED_FROM = 5000
"""From this many files on, workers repay the cost of talking to them."""
_FILES_PER_JOB = 1000
_PATIENCE_SECONDS = 20

_Wanted = tuple[str, list[str]]


class Measurer:
    def __init__(self, root: str, changed: list[str]) -> None:
        self._root = root
        self._changed = changed
        self._folders: dict[str, dict[str, Signature | None]] = {}
        self._paths: dict[str, list[str]] = {}
        self._sorted: list[str] | None = None
        self._doubted: dict[str, set[str] | None] = {}
        """Names to measure in each folder; None stands for all."""
        self._all_doubted = False
        self._linked: set[tuple[str, str]] = set()
        """Files with several names. An event comes only for the name that was written to."""

    def paths(self) -> list[str]:
        """Sorted, and never changed once handed out."""
        if self._sorted is None:
            self._sorted = sorted(itertools.chain.from_iterable(self._paths.values()))
        return self._sorted

    def paths_in(self, prefix: str) -> list[str]:
        return self._paths.get(prefix, [])

    def count(self) -> int:
        return sum(map(len, self._paths.values()))

    def signatures(self) -> dict[str, Signature]:
        return {
            path: signature
            for prefix, files in self._folders.items()
            for path, signature in zip(self._paths[prefix], files.values())
            if signature
        }

    def signature(self, path: str) -> Signature | None:
        prefix, name = split(path)
        return self._folders.get(prefix, {}).get(name)

    def hold(self, prefix: str, names: list[str], whole: bool) -> None:
        """Take these as a folder's files. With `whole`, even those already known are measured again."""
        before = self._folders.get(prefix, {})
        after = {name: before.get(name) for name in sorted(names)}
        if after.keys() != before.keys():
            self._sorted = None
            self._changed += [prefix + name for name, signature in before.items() if signature and name not in after]
            self._folders[prefix], self._paths[prefix] = after, [prefix + name for name in after]
            if not after:
                del self._folders[prefix], self._paths[prefix]
        if whole:
            self._doubted[prefix] = None
        else:
            self.doubt(prefix, after.keys() - before.keys())

    def doubt(self, prefix: str, names: Iterable[str]) -> None:
        doubted = self._doubted.setdefault(prefix, set())
        if doubted is not None:
            doubted.update(names)

    def doubt_all(self) -> None:
        self._all_doubted = True

    def measure(self, deadline: float) -> bool:
        """Measure what is in doubt. Returns whether that was finished."""
        self._linked = {(prefix, name) for prefix, name in self._linked if name in self._folders.get(prefix, ())}
        for prefix, name in self._linked:
            self.doubt(prefix, [name])
        while self._doubted or self._all_doubted:
            everything = self._all_doubted
            linked = len(self._linked)
            wanted = self._take_doubted()
            began = time.time_ns()
            for (prefix, names), readings in zip(wanted, self._read(wanted, deadline)):
                self._record(prefix, names, readings, began)
                del self._doubted[prefix]
            if self._doubted:
                return False
            # A new hard link's other name may have changed unnoticed.
            self._all_doubted = len(self._linked) > linked and not everything
        return True

    def _take_doubted(self) -> list[_Wanted]:
        folders = self._folders
        if self._all_doubted:
            self._doubted, self._all_doubted = dict.fromkeys(folders), False
        self._doubted = {prefix: names for prefix, names in self._doubted.items() if prefix in folders}
        return [
            (prefix, list(folders[prefix] if names is None else names & folders[prefix].keys()))
            for prefix, names in self._doubted.items()
        ]

    def _read(self, wanted: list[_Wanted], deadline: float) -> Iterator[list[Reading | None]]:
        """The readings for each folder in turn, until the deadline. They may be left out where none changed."""
        count = sum(len(names) for _, names in wanted)
        shared: Iterable[list[Reading | None]] = ()
        if count >= _SHARED_FROM:
            shared = self._read_in_workers(wanted, count, deadline)
        for (prefix, names), readings in itertools.zip_longest(wanted, shared):
            if readings is None and time.monotonic() > deadline:
                return
            yield read_many(self._root, prefix, names) if readings is None else readings

    def _read_in_workers(self, wanted: list[_Wanted], count: int, deadline: float) -> Iterator[list[Reading | None]]:
        from chatgpt_codex.workspace.workers import WORKERS

        step = max(len(wanted) * _FILES_PER_JOB // count, 1)
        batches = (wanted[start : start + step] for start in range(0, len(wanted), step))
        jobs = (functools.partial(read_changed, self._root, list(map(self._with_digest, batch))) for batch in batches)
        for result in WORKERS.run(jobs, deadline, _PATIENCE_SECONDS):
            if result is None:
                return
            yield from result

    def _with_digest(self, wanted: _Wanted) -> tuple[str, list[str], int]:
        prefix, names = wanted
        return prefix, names, hash(tuple(map(self._folders[prefix].get, names)))

    def _record(self, prefix: str, names: list[str], readings: list[Reading | None], began: int) -> None:
        files = self._folders[prefix]
        if not readings or readings == list(map(files.get, names)):
            return
        for name, reading in zip(names, readings):
            if reading != files[name]:
                signature = files[name] = reading and vouch(reading, began)
                self._changed.append(prefix + name)
                if signature and signature.links > 1:
                    self._linked.add((prefix, name))
                else:
                    self._linked.discard((prefix, name))
