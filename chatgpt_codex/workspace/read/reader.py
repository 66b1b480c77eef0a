"""Reading files, line ranges and symbols for `read_file`. Files that are not text are described, never dumped."""

from __future__ import annotations

import binascii
import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Optional, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.limits import CONTENT_BYTES, fitting, json_size
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import Lines, escape_invalid_bytes, escape_note, has_escapes, revision
from chatgpt_codex.workspace.inventory.entries import entries_of
from chatgpt_codex.workspace.read import definitions
from chatgpt_codex.workspace.read.definitions import Definition
from chatgpt_codex.workspace.read.documents import PdfConverter
from chatgpt_codex.workspace.read.open_file import OpenFile
from chatgpt_codex.workspace.read.passage import FileContent, Passage, empty_entry, share_out
from chatgpt_codex.workspace.symbols.symbol import Symbol, language_of

MAX_IMAGE_BYTES = 3_750_000
"""For all the images of one call. In base64 this is 5 MB, the most that clients take."""

_IMAGE_MARKS = {
    "image/png": (0, b"\x89PNG\r\n\x1a\n"),
    "image/jpeg": (0, b"\xff\xd8\xff"),
    "image/gif": (0, b"GIF8"),
    "image/webp": (8, b"WEBPVP8"),
}
_MOST_PICTURES = 10
"""Of the notebooks in one call."""
_CURSOR_BYTES = 100
"""What an entry grows by when it is cut."""
_MOST_OVERHEAD = CONTENT_BYTES // 2
_LONGEST_SYMBOL = 300
_FOLDER_BYTES = 1000

FindFiles = Callable[[str, str, float], Sequence[str]]
"""The files that hold a word, in a folder, as far as they are found by a deadline."""
FindTemp = Callable[[str], Optional[tuple[PathSandbox, str]]]
"""For a path in the commands' temp folder: that folder, and the path inside it."""


class ReadRequest(TypedDict, total=False):
    """One thing to read."""

    path: str
    start_line: int
    end_line: int
    start_column: int
    symbol: str
    encoding: str


class FileReader:
    """One call's reads. One bad request does not fail the rest, and together they fit one reply."""

    def __init__(
        self,
        paths: PathSandbox,
        find_files: FindFiles,
        deadline: float,
        convert_pdf: PdfConverter,
        find_temp: FindTemp = lambda _: None,
    ) -> None:
        self._find_temp = find_temp
        self._convert_pdf = convert_pdf
        self._paths = paths
        self._find_files = find_files
        self._deadline = deadline
        self.images: list[tuple[str, bytes]] = []
        """Media types and bytes of the images that were read."""

    def read_one(self, request: ReadRequest) -> list[FileContent]:
        passages = self._passages(request)
        return self._entries(passages, _overhead(passages))

    def read_many(self, requests: Sequence[ReadRequest]) -> list[FileContent]:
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
        return self._entries(passages, overhead)

    def _entries(self, passages: list[Passage], overhead: int) -> list[FileContent]:
        entries, most = share_out(passages, overhead), len(self.images) + _MOST_PICTURES
        for passage in passages:
            first = passage.entry.get("start_line", 1)
            shown = range(first, first + passage.entry["content"].count("\n")) if passage.pictures else ()
            for line in filter(passage.pictures.__contains__, shown):
                if len(self.images) == most or not self._add_picture(passage.pictures[line]):
                    _add_note(passage, f"Images from line {line} on were not sent; read their lines for them.")
                    break
        return entries

    def _add_picture(self, picture: str) -> bool:
        """False if there is no room. A damaged one is passed over, as a client might refuse the whole reply."""
        with contextlib.suppress(ValueError):
            data = binascii.a2b_base64(picture)
            if not _has_room(self.images, len(data)):
                return False
            self.images += [(kind, data) for kind in filter(None, [_image_type(data)])]
        return True

    def _passages(self, request: ReadRequest) -> list[Passage]:
        name, encoding = request.get("symbol", ""), request.get("encoding")
        if not name and not request.get("path"):
            raise BridgeError("invalid_arguments", "Pass `path`, `symbol`, or `files`, a list of those.")
        if len(name) > _LONGEST_SYMBOL:
            raise BridgeError("invalid_arguments", f"`symbol` may have at most {_LONGEST_SYMBOL} characters.")
        path = request.get("path", "")
        is_elsewhere = path.startswith("$") or (os.path.isabs(path) and not Path(path).is_relative_to(self._paths.root))
        if is_elsewhere and (temp := self._find_temp(path)):
            return self._in_temp(*temp, request)
        relative = self._paths.resolve(path)
        if name:
            return self._definitions(relative, name, request)
        with self._open(relative, encoding) as opened:
            if opened.is_binary:
                return [Passage(_describe_binary(opened, self.images))]
            return [_lines(opened, request)]

    def _in_temp(self, folder: PathSandbox, name: str, request: ReadRequest) -> list[Passage]:
        reader = FileReader(folder, lambda *_: (), self._deadline, self._convert_pdf)
        reader.images = self.images
        passages = reader._passages({**request, "path": name})
        for passage in passages:
            passage.entry["path"] = request["path"]
        return passages

    def _definitions(self, relative: str, name: str, request: ReadRequest) -> list[Passage]:
        encoding, info = request.get("encoding"), self._paths.lstat(relative)
        if info and stat.S_ISDIR(info.st_mode):
            if found := self._in_folder(relative, name, encoding):
                return self._read_definitions(found, request)
            where = quoted(relative) if relative else "the project"
            raise BridgeError("not_found", f"No definition of {quoted(name)} was found in {where}. Use search_text.")
        with self._open(relative, encoding) as opened:
            if opened.problem and opened.is_binary:
                return [Passage(_describe_binary(opened, self.images))]
            if found := _definitions_in(opened, name):
                return _symbols(opened, found, request)
        # The file may only import it. Lines that were asked for mean nothing in another file.
        is_code = language_of(relative) not in (None, "markdown")
        if is_code and "*" not in name and (found := self._in_folder("", name, encoding)):
            passages = self._read_definitions(found, {"symbol": name, "encoding": encoding or ""})
            _add_note(passages[0], f"{quoted(relative)} itself defines no {quoted(name)}.")
            return passages
        raise definitions.not_defined(relative, name, opened.symbols)

    def _in_folder(self, folder: str, name: str, encoding: str | None) -> list[Definition]:
        word = definitions.longest_word(name)
        if not word:
            raise BridgeError("invalid_arguments", f"To read {quoted(name)}, pass its file as `path`.")
        found: list[Definition] = []
        for path in self._find_files(word, folder, self._deadline):
            if language_of(path) and time.monotonic() < self._deadline:
                with self._open(path, encoding) as opened:
                    symbols = opened.symbols if opened.may_define(word, whole="*" not in name) else []
                found += [Definition(path, symbol) for symbol in symbols if word.lower() in symbol.name.lower()]
        if time.monotonic() >= self._deadline:
            raise BridgeError("too_large", f"Too many files mention {quoted(name)}. Pass its file as `path`.")
        return definitions.select(found, name)

    def _read_definitions(self, found: list[Definition], request: ReadRequest) -> list[Passage]:
        """Each file is outlined again, since it may have changed."""
        name = request["symbol"]
        definitions.require_few(name, found)
        passages: list[Passage] = []
        for path in dict.fromkeys(one.path for one in found):
            with self._open(path, request.get("encoding")) as opened:
                passages += _symbols(opened, _definitions_in(opened, name), request)
        return passages

    @contextlib.contextmanager
    def _open(self, relative: str, encoding: str | None) -> Iterator[OpenFile]:
        try:
            with self._paths.open(relative) as file:
                with self._paths.rewriting:
                    opened = OpenFile(relative, file, encoding, self._deadline)
                opened.convert(encoding, self._convert_pdf)
                yield opened
        except IsADirectoryError as error:
            raise self._is_a_folder(relative) from error
        except OSError as error:
            raise self._paths.explain(relative, error) from error

    def _is_a_folder(self, relative: str) -> BridgeError:
        entries = entries_of(self._paths, relative)
        names = sorted(f"{name}/" for name in entries.folders) + sorted(entries.files)
        shown = ", ".join(fitting(map(quoted, names), _FOLDER_BYTES))
        message = f"{quoted(relative)} is a folder of {len(names)} entries (list_files has them all): {shown}"
        return BridgeError("not_a_file", message)


def _lines(opened: OpenFile, request: ReadRequest, members: list[Symbol] | None = None) -> Passage:
    total, digest = opened.totals()
    first, last = _range(opened.path, request, total)
    column = max(request.get("start_column", 1), 1)
    window = opened.window(first, column)
    text = window if last is None else window[: Lines(window).offset(last - first + 1)]
    entry = empty_entry(escape_invalid_bytes(opened.path))
    entry.update({"start_line": first, "total_lines": total, "revision": digest})
    if last is not None and (total is None or last < total):
        entry["next_line"] = last + 1
    if has_escapes(text):
        entry["note"] = escape_note(opened.codec)
    elif total == 1 and "\r" in text.rstrip():
        entry["note"] = "Its lines end in a bare CR, which ends no line here. To edit it, use write_file or a command."
    if members is not None:
        passage = Passage(entry, text, column, members.copy)
    else:
        passage = Passage(entry, text, column, opened.outliner(window) if first == column == 1 else list)
    if opened.document:
        passage.pictures = opened.document.pictures
    if note := opened.document.note if opened.document else opened.problem:
        _add_note(passage, note)
    return passage


def _range(path: str, request: ReadRequest, total: int | None) -> tuple[int, int | None]:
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


def _definitions_in(opened: OpenFile, name: str) -> list[Definition]:
    """A heading may also be meant by a part of it."""
    known = [Definition(opened.path, symbol) for symbol in opened.symbols]
    found = definitions.select(known, name)
    if found or not (opened.document or language_of(opened.path) == "markdown"):
        return found
    return definitions.select(known, f"{name}:*") or definitions.select(known, f"*{name}*")


def _symbols(opened: OpenFile, found: list[Definition], request: ReadRequest) -> list[Passage]:
    # `start_line` goes on inside a symbol that was cut.
    name, chosen = request["symbol"], [one for one in found if one.symbol.end >= request.get("start_line", 0)]
    if not chosen:
        raise definitions.not_defined(opened.path, name, opened.symbols)
    definitions.require_few(name, chosen)
    return [_symbol(opened, one.symbol, request) for one in chosen]


def _symbol(opened: OpenFile, symbol: Symbol, request: ReadRequest) -> Passage:
    first = max(request.get("start_line", 0), symbol.start)
    lines: ReadRequest = {"start_line": first, "end_line": symbol.end, "start_column": request.get("start_column", 1)}
    members = [s._replace(depth=s.depth - symbol.depth - 1) for s in opened.symbols if first < s.start <= symbol.end]
    passage = _lines(opened, lines, members)
    passage.entry["symbol"] = escape_invalid_bytes(symbol.name)
    if not definitions.is_named(symbol, request["symbol"]):
        _add_note(passage, f"The nearest name to {quoted(request['symbol'])}.")
    return passage


def _add_note(passage: Passage, note: str) -> None:
    passage.entry["note"] = f"{note} {passage.entry.get('note', '')}".rstrip()


def _failed(request: ReadRequest, error: BridgeError) -> Passage:
    entry = empty_entry(request.get("path", "")[:200])
    entry["error"] = {"code": error.code, "message": error.message}
    return Passage(entry)


def _overhead(passages: Sequence[Passage]) -> int:
    return sum(json_size(passage.entry) + _CURSOR_BYTES for passage in passages)


def _describe_binary(opened: OpenFile, images: list[tuple[str, bytes]]) -> FileContent:
    """Adds an image to `images` while there is room."""
    image_type = _image_type(opened.head)
    if opened.problem:
        note = opened.problem
    elif image_type is None:
        note = "Not shown, as it holds NUL bytes. If it is text, pass its `encoding`, such as utf-16-le or utf-8."
    elif not _has_room(images, opened.size):
        note = f"Not sent: the images of one call may total {MAX_IMAGE_BYTES} bytes. Read it alone, or a smaller copy."
    else:
        images.append((image_type, opened.head))
        note = "An image: MCP clients get it with this reply."
    entry = empty_entry(escape_invalid_bytes(opened.path))
    entry["revision"] = revision(opened.head) if opened.is_whole else None
    entry.update({"type": image_type or media_type(opened.path), "size": opened.size, "note": note})
    return entry


def _image_type(head: bytes) -> str | None:
    return next((kind for kind, (at, mark) in _IMAGE_MARKS.items() if head.startswith(mark, at)), None)


def _has_room(images: list[tuple[str, bytes]], size: int) -> bool:
    return size + sum(len(data) for _, data in images) <= MAX_IMAGE_BYTES


def media_type(path: str) -> str:
    """By its name. The slash keeps a name from being taken for a URL."""
    import mimetypes

    kind, compression = mimetypes.guess_type("/" + path)
    return kind if kind and not compression else "application/octet-stream"
