"""Searching a workspace's text. An answer is the same with or without the index, which only makes it quicker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from chatgpt_codex.state.home import State
from chatgpt_codex.state.lazy import close_made, lazy
from chatgpt_codex.workspace.inventory import Inventory
from chatgpt_codex.workspace.paths import PathSandbox

if TYPE_CHECKING:
    from chatgpt_codex.workspace.finding.index import Index
    from chatgpt_codex.workspace.finding.query import Query
    from chatgpt_codex.workspace.finding.searching import Search, Window
    from chatgpt_codex.workspace.finding.selection import Selection
    from chatgpt_codex.workspace.finding.shapes import Found


class Searcher:
    def __init__(self, paths: PathSandbox, inventory: Inventory, state: State) -> None:
        self._paths, self._inventory, self._state = paths, inventory, state

    def search(
        self, queries: Sequence[Query], selection: Selection, encoding: str | None, window: Window, deadline: float
    ) -> Found:
        found = self._count(queries, selection, encoding, deadline).report(window)
        self._index.tend()
        return found

    def files_holding(self, text: str, folder: str, deadline: float) -> list[str]:
        """The files in `folder` that hold `text` in any letter case, sorted."""
        from chatgpt_codex.workspace.finding.query import parse
        from chatgpt_codex.workspace.finding.selection import Selection

        selection = Selection(self._paths, self._inventory, folder, None, include_ignored=False)
        search = self._count([parse(text, regex=False, ignore_case=True)], selection, None, deadline)
        self._index.tend()
        return sorted(search.counts[0])

    def close(self) -> None:
        close_made(self, "_index")

    def _count(self, queries: Sequence[Query], selection: Selection, encoding: str | None, deadline: float) -> Search:
        from chatgpt_codex.workspace.finding.searching import Search

        search = Search(queries, selection, encoding, deadline)
        search.count(self._index)
        return search

    @lazy
    def _index(self) -> Index:
        from chatgpt_codex.workspace.finding.index import Index

        return Index(self._paths, self._inventory, self._state)
