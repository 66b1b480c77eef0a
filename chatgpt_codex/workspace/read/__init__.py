"""`read_file`."""

from chatgpt_codex.workspace.read.passage import FileContent
from chatgpt_codex.workspace.read.reader import FileReader, ReadRequest, media_type

__all__ = ["FileContent", "FileReader", "ReadRequest", "media_type"]
