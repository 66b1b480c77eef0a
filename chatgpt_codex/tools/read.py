"""The tool that reads files."""

from typing import Annotated, BinaryIO, Optional, TypedDict, cast

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.tools.call import Call
from chatgpt_codex.tools.schema import Bounds
from chatgpt_codex.tools.tool import Image, tool
from chatgpt_codex.workspace.fs import PathSandbox
from chatgpt_codex.workspace.read import FileContent, FileReader, ReadRequest

_MOST_FILES = 100


class ReadResult(TypedDict):
    """What `read_file` returns."""

    files: list[FileContent]


def _file_text(entry: FileContent) -> str:
    """A heading, then `number|text` lines."""
    if "error" in entry:
        path, message = entry["path"], entry["error"]["message"]
        return f"== {message}" if not path or f"`{path}`" in message else f"== {path}: {message}"
    if "type" in entry:
        revision = f", revision {entry['revision']}" if entry["revision"] else ""
        return f"== {entry['path']}: {entry['type']}, {entry['size']} bytes{revision}. {entry['note']}"
    content, first = entry["content"], entry["start_line"]
    plain = content.replace("\r\n", "\n") if "\r" in content else content
    lines = plain.removesuffix("\n").split("\n") if content else []
    parts = [_heading(entry, first + len(lines) - 1, plain != content)]
    parts += [f"{number}|{line}" for number, line in enumerate(lines, first)]
    if "note" in entry:
        parts.append(f"[{entry['note']}]")
    if entry.get("truncated"):
        column = f", start_column={entry['next_column']}" if "next_column" in entry else ""
        parts.append(f"[Cut to fit. Go on with start_line={entry['next_line']}{column}.]")
    if "outline" in entry:
        parts += ["Outline (pass a name as `symbol`):", *entry["outline"]]
    return "\n".join(parts)


def _heading(entry: FileContent, last: int, crlf: bool) -> str:
    total = entry["total_lines"]
    facts = [
        entry.get("symbol"),
        "empty" if total == 0 else f"lines {entry['start_line']}-{last} of {total or 'too many to count'}",
        "CRLF" if crlf else None,
        entry["revision"] and f"revision {entry['revision']}",
    ]
    return f"== {entry['path']}: {', '.join(filter(None, facts))}"


@tool(Effect.READ, text=lambda result: "\n".join(map(_file_text, result["files"])))
def read_file(
    call: Call,
    path: Optional[str] = None,
    start_line: Annotated[Optional[int], "Negative counts from the end."] = None,
    end_line: Optional[int] = None,
    start_column: Optional[int] = None,
    symbol: Annotated[Optional[str], "Function, class, Class.method, constant or test title; * is a wildcard."] = None,
    encoding: Optional[str] = None,
    files: Annotated[Optional[list[ReadRequest]], Bounds(1, _MOST_FILES)] = None,
) -> ReadResult:
    """Read files, line ranges, symbols, images, notebooks, Office files or PDFs. Put all you need in `files`.
    Prefer `symbol` to a whole file: with a folder as `path`, or none, it finds the definition itself.
    """
    given = zip(ReadRequest.__annotations__, (path, start_line, end_line, start_column, symbol, encoding))
    own = cast(ReadRequest, {name: value for name, value in given if value is not None})
    workspace = call.workspace

    def convert_pdf(file: BinaryIO) -> bytes:
        from chatgpt_codex.tools.pdf import pdf_text

        return pdf_text(call.bridge.state, call.deadline, file)

    def find_temp(path: str) -> Optional[tuple[PathSandbox, str]]:
        found = call.bridge.executor.temp_file(workspace, path)
        return found and (PathSandbox(found[0], (), lambda: call.allowed), found[1])

    reader = FileReader(
        workspace.paths,
        lambda *search: workspace.searcher.files_holding(*search),
        call.deadline,
        convert_pdf,
        find_temp,
    )
    entries = reader.read_one(own) if files is None else reader.read_many(_batch(own, files))
    call.images.extend(Image(*image) for image in reader.images)
    return {"files": entries}


def _batch(own: ReadRequest, files: list[ReadRequest]) -> list[ReadRequest]:
    """Beside `files`, a `path` or `symbol` is one more to read, and `encoding` holds for all."""
    if own.get("path") or own.get("symbol"):
        files = [own, *files]
    elif any(value for name, value in own.items() if name != "encoding"):
        raise BridgeError("invalid_arguments", "With `files`, put each line range inside its own item.")
    return [{"encoding": own.get("encoding", ""), **request} for request in files]
