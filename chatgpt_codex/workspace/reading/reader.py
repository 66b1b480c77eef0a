"""One call's reads. One bad request does not fail the rest, and together they fit one reply."""

from __future__ import annotations

import contextlib
import stat
import time
from collections.abc import Callable, Iterator, Sequence

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.budget import CONTENT_BYTES, cost
from chatgpt_codex.workspace.paths import PathSandbox
from chatgpt_codex.workspace.reading import binaries, definitions
from chatgpt_codex.workspace.reading.passage import Passage, share_out
from chatgpt_codex.workspace.reading.shapes import Entry, Request, empty_entry
from chatgpt_codex.workspace.reading.source import Source, end_of_lines
from chatgpt_codex.workspace.spelling import quoted
from chatgpt_codex.workspace.symbols import Symbol, language_of
from chatgpt_codex.workspace.text import escape_note, has_escapes, show

_CURSOR_BYTES = 100
"""What an entry grows by when it is cut."""
_MOST_OVERHEAD = CONTENT_BYTES // 2
_LONGEST_SYMBOL = 300

Holders = Callable[[str, float], Sequence[str]]
"""The files that hold a word, as far as they are found by a deadline."""


class Reader:
    def __init__(self, paths: PathSandbox, holders: Holders, deadline: float) -> None:
        self._paths = paths
        self._holders = holders
        self._deadline = deadline
        self.images: list[tuple[str, bytes]] = []
        """Media types and bytes of the images that were read."""

    def read_one(self, request: Request) -> list[Entry]:
        passages = self._passages(request)
        return share_out(passages, _overhead(passages))

    def read_many(self, requests: Sequence[Request]) -> list[Entry]:
        passages: list[Passage] = []
        overhead = 0
        for index, request in enumerate(requests):
            if overhead > _MOST_OVERHEAD or time.monotonic() > self._deadline:
                message = f"This reply is full. Ask again for `files` from this one (index {index}) on."
                passages.append(_failed(request, BridgeError("too_large", message)))
                break
            try:
                found = self._passages(request)
            except BridgeError as error:
                found = [_failed(request, error)]
            passages += found
            overhead += _overhead(found)
        return share_out(passages, overhead)

    def _passages(self, request: Request) -> list[Passage]:
        name, encoding = request.get("symbol", ""), request.get("encoding")
        if not name and not request.get("path"):
            raise BridgeError("invalid_arguments", "Pass `path`, `symbol`, or `files`, a list of those.")
        if len(name) > _LONGEST_SYMBOL:
            raise BridgeError("invalid_arguments", f"`symbol` may have at most {_LONGEST_SYMBOL} characters.")
        relative = self._paths.resolve(request.get("path", ""))
        if name:
            info = self._paths.lstat(relative)
            files = (
                self._defining_files(relative, name, encoding) if info and stat.S_ISDIR(info.st_mode) else [relative]
            )
            return [passage for path in files for passage in self._definitions(path, name, request)]
        with self._open(relative, encoding) as source:
            if source.is_binary:
                return [Passage(binaries.describe(source, self.images))]
            return [_lines(source, request)]

    def _definitions(self, relative: str, name: str, request: Request) -> list[Passage]:
        with self._open(relative, request.get("encoding")) as source:
            # `start_line` goes on inside a symbol that was cut.
            chosen = [s for s in definitions.select(source.symbols, name) if s.end >= request.get("start_line", 0)]
            if not chosen:
                raise definitions.not_defined(relative, name, source.symbols)
            definitions.require_few(name, [(relative, symbol) for symbol in chosen])
            return [_symbol(source, symbol, request) for symbol in chosen]

    def _defining_files(self, folder: str, name: str, encoding: str | None) -> list[str]:
        word, prefix = definitions.longest_word(name), f"{folder}/".lstrip("/")
        found: list[tuple[str, Symbol]] = []
        for path in self._holders(word, self._deadline):
            if path.startswith(prefix) and language_of(path) and time.monotonic() < self._deadline:
                with self._open(path, encoding) as source:
                    if source.may_define(word):
                        found += [(path, symbol) for symbol in definitions.select(source.symbols, name)]
        if time.monotonic() >= self._deadline:
            raise BridgeError("too_large", f"Too many files mention {quoted(name)}. Pass its file as `path`.")
        if not found:
            message = f"No file in {quoted(folder)} defines {quoted(name)}, ignored files aside. Use search_text."
            raise BridgeError("not_found", message)
        found = [place for place in found if definitions.is_full_name(place[1], name)] or found
        definitions.require_few(name, found)
        return list(dict.fromkeys(path for path, _ in found))

    @contextlib.contextmanager
    def _open(self, relative: str, encoding: str | None) -> Iterator[Source]:
        try:
            with self._paths.open(relative) as file:
                with self._paths.rewriting:
                    source = Source(relative, file, encoding, self._deadline)
                yield source
        except OSError as error:
            raise self._paths.explain(relative, error) from error


def _lines(source: Source, request: Request) -> Passage:
    total, revision = source.totals()
    first, last = _range(source.path, request, total)
    column = max(request.get("start_column", 1), 1)
    window = source.window(first, column)
    text = window if last is None else window[: end_of_lines(window, last - first + 1)]
    entry = empty_entry(show(source.path))
    entry.update({"start_line": first, "total_lines": total, "revision": revision})
    if last is not None and (total is None or last < total):
        entry["next_line"] = last + 1
    if has_escapes(text):
        entry["note"] = escape_note(source.codec)
    elif total == 1 and "\r" in text.rstrip():
        entry["note"] = "Its lines end in a bare CR, which ends no line here. To edit it, use write_file or a command."
    return Passage(entry, text, column, source.outliner(window) if first == column == 1 else list)


def _range(path: str, request: Request, total: int | None) -> tuple[int, int | None]:
    """The first line, and the last unless it is the file's. A negative number counts from the end."""
    first, last = request.get("start_line") or 1, request.get("end_line") or None
    if min(first, last or 0) < 0:
        if total is None:
            raise BridgeError("too_large", f"{quoted(path)} is too large to count from its end. Run tail instead.")
        first = max(total + 1 + first, 1) if first < 0 else first
        last = total + 1 + last if last is not None and last < 0 else last
    if total is not None and first > max(total, 1):
        raise BridgeError(
            "invalid_arguments", f"`start_line` {first} is past the end: {quoted(path)} has {total} lines."
        )
    if last is not None and last < first and total != 0:
        raise BridgeError("invalid_arguments", f"`end_line` {last} is before `start_line` {first}.")
    return first, last


def _symbol(source: Source, symbol: Symbol, request: Request) -> Passage:
    first = max(request.get("start_line", 0), symbol.start)
    passage = _lines(
        source, {"start_line": first, "end_line": symbol.end, "start_column": request.get("start_column", 1)}
    )
    passage.entry["symbol"] = show(symbol.name)
    return passage


def _failed(request: Request, error: BridgeError) -> Passage:
    entry = empty_entry(request.get("path", "")[:200])
    entry["error"] = {"code": error.code, "message": error.message}
    return Passage(entry)


def _overhead(passages: Sequence[Passage]) -> int:
    return sum(cost(passage.entry) + _CURSOR_BYTES for passage in passages)
