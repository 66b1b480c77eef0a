"""An Office file as text. Its main part says whether it is a document, a workbook or a presentation."""

from __future__ import annotations

import functools
import zipfile
import zlib
from typing import BinaryIO
from xml.parsers.expat import ExpatError

from chatgpt_codex.workspace.documents import sheets, slides, word
from chatgpt_codex.workspace.documents.kinds import OLD_OFFICE_MARK, Document, UnreadableDocument, require_short
from chatgpt_codex.workspace.documents.package import Package
from chatgpt_codex.workspace.symbols.outline import outline

_READERS = {"word": word.lines, "xl": sheets.lines, "ppt": slides.lines}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ExpatError, ValueError, LookupError)


def read_office(file: BinaryIO, deadline: float) -> Document:
    file.seek(0)
    if file.read(len(OLD_OFFICE_MARK)) == OLD_OFFICE_MARK:
        raise UnreadableDocument("it has a password, or is in Office's format of before 2007")
    try:
        text = _text(Package(file, deadline))
    except (*_DAMAGE, OSError, OverflowError, RecursionError) as error:
        raise UnreadableDocument(f"it is damaged ({str(error)[:100]})") from error
    note = "The text of an Office file. Only a command can change it."
    return Document(text, note, functools.partial(outline, ".md", text))


def _text(package: Package) -> str:
    main = next((target for kind, target in package.relations("").values() if kind == "officeDocument"), "")
    reader = _READERS.get(main.partition("/")[0].lower())
    if reader is None:
        raise UnreadableDocument("it holds no Word, Excel or PowerPoint content")
    lines, size = [], 0
    for line in reader(package, main):
        lines.append(line + "\n")
        size = require_short(size + len(line) + 1)
    return "".join(lines)
