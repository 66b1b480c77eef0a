"""Searching a workspace: count every query's matches in every file, then show a fair share of each query's.

An answer is the same with or without the index, which only makes it quicker.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from chatgpt_codex.limits import fitting, json_size
from chatgpt_codex.state.home import State
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import new_codec
from chatgpt_codex.workspace.inventory.inventory import Inventory
from chatgpt_codex.workspace.pool import WORKERS, Job
from chatgpt_codex.workspace.search import scan
from chatgpt_codex.workspace.search.index import FEWEST_FILES, SearchIndex
from chatgpt_codex.workspace.search.listing import OUT_OF_TIME, FileSelection, list_page
from chatgpt_codex.workspace.search.prefilter import has_case
from chatgpt_codex.workspace.search.query import Query, parse
from chatgpt_codex.workspace.search.results import (
    LIST_BYTES,
    MOST_ITEMS,
    FileFilter,
    ListResult,
    Match,
    QueryTotal,
    SearchRequest,
    SearchResult,
    largest_counts,
)
from chatgpt_codex.workspace.search.scan import MatchRange, ScanSettings

T = TypeVar("T")

_REGEX_SECONDS, _PLAIN_SECONDS = 8, 30
"""How long a worker may take over one batch of small files, or one block of a large one."""
_REGEX_SECONDS_HERE = 0.05
_FILES_PER_JOB = 256
_LISTING_SHARE, _COUNTING_SHARE = 0.5, 0.85
"""How much of a call's time may be gone when each step ends."""
_QUERY_CHARACTERS = 60
_LINE_NUMBER_BYTES = 8
_NAMED_UNREADABLE = 3


class Searcher:
    """Finds one workspace's files by name and by content."""

    def __init__(self, paths: PathSandbox, inventory: Inventory, state: State) -> None:
        self._select = functools.partial(FileSelection, paths, inventory)
        self._index = SearchIndex(paths, inventory, state)

    def list_files(self, files: FileFilter, recursive: bool, offset: int, most: int, deadline: float) -> ListResult:
        return list_page(self._select(files), recursive, offset, most, deadline)

    def search(self, request: SearchRequest, files: FileFilter, deadline: float) -> SearchResult:
        result = self._count(request, files, deadline).report()
        self._index.update_in_background()
        return result

    def files_holding(self, text: str, folder: str, deadline: float) -> list[str]:
        """The files in `folder` that hold `text` in any letter case, sorted."""
        search = self._count(SearchRequest([text], ignore_case=True), FileFilter(folder), deadline)
        self._index.update_in_background()
        return sorted(search.counts[0])

    def close(self) -> None:
        self._index.close()

    def _count(self, request: SearchRequest, files: FileFilter, deadline: float) -> _Search:
        new_codec(request.encoding)  # Refuses an unknown name.
        queries = [parse(text, request.regex, request.ignore_case) for text in request.texts]
        search = _Search(request, queries, self._select(files), deadline)
        search.count(self._index)
        return search


class _Search:
    def __init__(
        self, request: SearchRequest, queries: Sequence[Query], selection: FileSelection, deadline: float
    ) -> None:
        self._request, self._queries, self._selection = request, queries, selection
        self._began, self._seconds = time.monotonic(), deadline - time.monotonic()
        self._gaps: list[str] = []
        """Why the counts may be too low."""
        self.counts: list[dict[str, int]] = [{} for _ in queries]

    def count(self, index: SearchIndex) -> None:
        before, candidates = self._selection.paths.rules(), self._ask(index)
        self._read(self._listed() if candidates is None else iter(candidates))
        if (rules := self._selection.paths.rules()) is not before:
            # A link that was met on the way may lead to a file that was searched first.
            self.counts = [{path: n for path, n in own.items() if not rules.is_hidden(path)} for own in self.counts]

    def report(self) -> SearchResult:
        totals = [
            QueryTotal(query=query.text[:_QUERY_CHARACTERS], matches=sum(counts.values()), files=len(counts))
            for query, counts in zip(self._queries, self.counts)
        ]
        shown = self._share_out(totals)
        matches = {(match["path"], match["line"]): match for own in shown for match in own}
        notes = []
        unshown: collections.Counter[str] = collections.Counter()
        for total, counts, seen in zip(totals, self.counts, shown):
            done = self._request.offset + len(seen)
            if total["matches"] > done:
                notes.append(f"{total['matches'] - done} more for {total['query']!r}: go on with offset={done}.")
                unshown.update({rest.path: rest.take for rest in _after(counts, done)})
        in_order = [matches[key] for key in sorted(matches)]
        found: SearchResult = {"matches": in_order, "totals": totals, "truncated": bool(notes or self._gaps)}
        if notes:
            found["more"] = largest_counts(unshown)
            notes.append("Or narrow `path` or `pattern`.")
        if notes := notes + self._gaps or self._hints(totals):
            found["note"] = " ".join(notes)
        return found

    def _ask(self, index: SearchIndex) -> list[str] | None:
        """Take the counts that the index is sure of, and give the files to read. None if it is of no use here."""
        selection, deadline = self._selection, self._time(_LISTING_SHARE)
        if self._request.encoding or selection.include_ignored or not selection.is_folder:
            return None
        if selection.path:
            few, complete = selection.files(deadline)
            if len(few) < FEWEST_FILES or not selection.is_in_project():
                return few if complete else None
        hits = index.look_up(self._queries, deadline)
        if hits is None:
            return None
        self.counts = [own.counts for own in hits]
        if selection.path or selection.pattern:
            self.counts = [{path: counts[path] for path in selection.among(counts, deadline)} for counts in self.counts]
        return sorted(selection.among(dict.fromkeys(path for own in hits for path in own.candidates), deadline))

    def _listed(self) -> Iterator[str]:
        """Each file as soon as its folder is read, so that workers search while the rest are found."""
        for paths, complete in self._selection.batches(self._time(_LISTING_SHARE)):
            yield from paths
            if not complete:
                self._gaps.append(OUT_OF_TIME)

    def _read(self, paths: Iterator[str]) -> None:
        plain, settings = all(query.plain for query in self._queries), self._settings(_COUNTING_SHARE, self._queries)
        batches, kept = itertools.tee(iter(lambda: list(itertools.islice(paths, _FILES_PER_JOB)), []))
        results = _run(settings, (functools.partial(scan.count, settings, self._queries, batch) for batch in batches))
        unreadable: list[str] = []
        for result in filter(None, results):
            unreadable += result.unreadable
            for counts, found in zip(self.counts, result.counts):
                counts.update(found)
        if unfinished := sum(result.unfinished if result else len(batch) for batch, result in zip(kept, results)):
            cause = "Time ran out" if plain else "The regex took too long and was stopped"
            advice = "Narrow" if plain else "Avoid nested repeats such as (a+)+, or narrow"
            self._gaps.append(f"{cause}, with {unfinished} files not searched. {advice} `path` or `pattern`.")
        if unreadable:
            named = ", ".join(name[-150:] for name in unreadable[:_NAMED_UNREADABLE])
            self._gaps.append(f"{len(unreadable)} files could not be read to the end: {named}.")

    def _share_out(self, totals: list[QueryTotal]) -> list[list[Match]]:
        """The rarest query goes first, so what it does not need is left to the others."""
        shown: list[list[Match]] = [[] for _ in totals]
        # Each query is named in `totals`, and may be again in the note.
        most, room = min(self._request.most, MOST_ITEMS), LIST_BYTES - 2 * json_size(totals) - 20 * len(totals)
        extra = 2 * self._request.context * _LINE_NUMBER_BYTES
        for done, number in enumerate(sorted(range(len(totals)), key=lambda number: totals[number]["matches"])):
            left = len(totals) - done
            matches = self._display(self._queries[number], self.counts[number], math.ceil(most / left))
            kept = shown[number] = fitting(matches, room // left, extra) or list(map(_bare, matches[:1]))
            most, room = most - len(kept), room - json_size(kept) - extra * len(kept)
        return shown

    def _display(self, query: Query, counts: dict[str, int], most: int) -> list[Match]:
        ranges = []
        for rest in _after(counts, self._request.offset):
            if not most:
                break
            ranges.append(rest._replace(take=min(rest.take, most)))
            most -= ranges[-1].take
        settings = self._settings(1, [query])
        job = functools.partial(scan.display, settings, query, ranges, self._request.context)
        return (_run(settings, [job])[0] or []) if ranges else []

    def _hints(self, totals: list[QueryTotal]) -> list[str]:
        """What may explain a query that found nothing."""
        missed = [query for query, total in zip(self._queries, totals) if not total["matches"]]
        if not missed:
            return []
        if self._selection.pattern and self._selection.files(self._time(1)) == ([], True):
            return ["No file matches `pattern`, a glob such as src/**/*.py. Ignored files need include_ignored."]
        hints = {
            "Binary, PDF and secret files are never searched, and an Office file only as `path`.": True,
            "Ignored files need include_ignored.": self._selection.is_in_project(),
            "Case matters unless you pass ignore_case.": any(map(_minds_case, missed)),
            "A query is plain text unless `regex` is true.": any(map(_looks_like_regex, missed)),
            "Files with no BOM are read as UTF-8 unless you pass `encoding`.": not self._request.encoding,
        }
        return [hint for hint, applies in hints.items() if applies]

    def _time(self, share: float) -> float:
        return self._began + self._seconds * share

    def _settings(self, share: float, queries: Sequence[Query]) -> ScanSettings:
        root, now = str(self._selection.paths.root), time.time()
        until = now + self._time(share) - time.monotonic()
        plain = all(query.plain for query in queries)
        patience, here_until = (_PLAIN_SECONDS, math.inf) if plain else (_REGEX_SECONDS, now + _REGEX_SECONDS_HERE)
        return ScanSettings(root, self._request.encoding, until, patience, here_until, not self._selection.is_folder)


def _run(settings: ScanSettings, jobs: Iterable[Job[T]]) -> list[T | None]:
    deadline = time.monotonic() + settings.until - time.time() + scan.GRACE_SECONDS
    return WORKERS.run(jobs, deadline, settings.patience)


def _after(counts: dict[str, int], skip: int) -> Iterator[MatchRange]:
    """All the matches of one query but the first `skip`, file by file."""
    for path in sorted(counts):
        if skip < counts[path]:
            yield MatchRange(path, skip, counts[path] - skip)
        skip = max(skip - counts[path], 0)


def _bare(match: Match) -> Match:
    return {"path": match["path"], "line": match["line"], "text": match["text"]}


def _minds_case(query: Query) -> bool:
    return not query.prefilter.folded and has_case(query.text)


def _looks_like_regex(query: Query) -> bool:
    return query.plain and any(mark in query.text for mark in ("|", ".*", "\\", "^", "[", "+"))
