"""What a patch or new content is applied to: a file's own text, or a notebook's cells. Never another document."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.documents.kinds import PDF_MARK, UnreadableDocument, is_notebook, is_office, is_packed
from chatgpt_codex.workspace.fs.content import look
from chatgpt_codex.workspace.fs.names import quoted
from chatgpt_codex.workspace.fs.paths import PathSandbox
from chatgpt_codex.workspace.fs.text import codec_of
from chatgpt_codex.workspace.patch.match import place
from chatgpt_codex.workspace.patch.model import Hunk
from chatgpt_codex.workspace.patch.textfile import TextFile

if TYPE_CHECKING:
    from chatgpt_codex.workspace.patch.notebook import NotebookFile


def editable(path: str, data: bytes | None, encoding: str | None, hunks: Sequence[Hunk]) -> TextFile | NotebookFile:
    """A notebook is patched by its cells, unless the hunks are for its JSON, as those of `git diff` are."""
    text = TextFile(data, encoding, hunks)
    if data and is_packed(path, data) and not (all(hunk.old for hunk in hunks) and _patched(text) is not None):
        raise _not_text(path)
    if not (hunks and is_notebook(path)):
        return text
    from chatgpt_codex.workspace.documents.notebook import is_json
    from chatgpt_codex.workspace.patch.notebook import NotebookFile, starts_cell

    if not data:
        return NotebookFile(None, encoding, hunks) if starts_cell("\n".join(hunks[0].new)) else text
    as_json = _patched(text)
    if as_json is None or (as_json and not is_json(as_json, encoding)):
        with contextlib.suppress(UnreadableDocument):
            return NotebookFile(data, encoding, hunks)
    return text


def content_for(paths: PathSandbox, name: str, content: str, encoding: str | None) -> str:
    """What to write for a caller's `content`, which for a notebook may be its cells as `read_file` shows them."""
    if not (is_notebook(name) or is_office(name) or name.lower().endswith(".pdf")):
        return content
    version = look(paths, paths.resolve_for_write(name))
    old = version.read() if version else b""
    if is_packed(name, old) and not content.startswith(PDF_MARK.decode()):
        raise _not_text(name)
    if not is_notebook(name) or content.lstrip("\ufeff \r\n\t")[:1] in ("", "{"):
        return content
    from chatgpt_codex.workspace.patch.notebook import NotebookFile

    try:
        data = NotebookFile(old, encoding).replaced(content)
    except UnreadableDocument:
        return NotebookFile(None, None).replaced(content).decode()
    return codec_of(data, encoding).decode(data)


def _patched(text: TextFile) -> bytes | None:
    placed, misses = place(text.haystack(), text.hunks)
    return None if misses else text.patched(placed)


def _not_text(path: str) -> BridgeError:
    return BridgeError(
        "not_a_file",
        f"{quoted(path)} is a document, and read_file shows only its text. Change it with a command, such as a "
        "script that uses a library for its format.",
    )
