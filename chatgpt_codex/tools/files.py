"""The tools that carry a file between the chat and the project."""

import stat
from typing import Annotated, TypedDict

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.state.permissions import Effect
from chatgpt_codex.tools.call import Call
from chatgpt_codex.tools.edit import Edited, edited, edited_text
from chatgpt_codex.tools.schema import OTHER_KEYS_IGNORED
from chatgpt_codex.tools.tool import Delivery, tool
from chatgpt_codex.workspace.fs import escape_invalid_bytes, is_folder, look, quoted
from chatgpt_codex.workspace.history import Content, FileChange
from chatgpt_codex.workspace.read import media_type

EXPORT_BYTES = 8 << 20


class _FileDetails(TypedDict, total=False):
    mime_type: str
    file_name: str


class ChatFile(_FileDetails):
    """A file as ChatGPT passes it. Its tool scan wants exactly these four keys, and these two required."""

    download_url: str
    file_id: str


class Exported(TypedDict):
    path: str
    mime_type: str
    size: int


@tool(Effect.WRITE, text=edited_text, delivery=Delivery.TAKES_FILE)
def import_file(
    call: Call, path: str, file: Annotated[ChatFile, OTHER_KEYS_IGNORED], overwrite: bool = False
) -> Edited:
    """Save an attachment or generated image from this chat as `path`."""
    from chatgpt_codex.tools.download import download

    paths = call.workspace.paths
    relative = paths.resolve_for_write(path)
    found = look(paths, relative)
    if is_folder(found) or path.endswith("/"):
        raise BridgeError("not_a_file", f"{quoted(relative)} is a folder. Add the file's name to `path`.")
    if found and not overwrite:
        raise BridgeError(
            "already_exists", f"{quoted(relative)} already exists. To replace it, send `overwrite`: true."
        )
    old = found and Content(found.mode, found.read())
    data = download(file["download_url"], call.allowed, call.deadline)
    # The download takes time, in which the owner may have ended access.
    call.bridge.state.config.read().require_access()
    if not call.may(Effect.WRITE):
        raise BridgeError("permission_denied", "The owner has made this workspace read-only.")
    change = FileChange(relative, old, Content(old.mode if old else stat.S_IFREG, data))
    return edited(call, call.workspace.history.apply(call.author, f"import {relative}", [change]))


def _exported_text(result: Exported) -> str:
    return f"{result['path']} ({result['mime_type']}, {result['size']} bytes) is attached as a resource link."


@tool(Effect.READ, text=_exported_text, delivery=Delivery.LINK)
def export_file(call: Call, path: str) -> Exported:
    """Hand a project file of up to 8 MB to the chat, for the user to download."""
    return _export(call, path)[0]


@tool(Effect.READ, text=_exported_text, delivery=Delivery.RESOURCE)
def read_export(call: Call, path: str) -> Exported:
    """What `resources/read` runs for a link from export_file. As a tool it is checked, logged and relayed."""
    result, data = _export(call, path)
    call.payload.extend(data)
    return result


def _export(call: Call, path: str) -> tuple[Exported, bytes]:
    paths = call.workspace.paths
    relative = paths.resolve(path)
    data = b""
    try:
        with paths.rewriting, paths.open(relative) as file:
            while len(data) <= EXPORT_BYTES and (more := file.read(EXPORT_BYTES + 1 - len(data))):
                data += more
    except OSError as error:
        raise paths.explain(relative, error) from error
    if len(data) > EXPORT_BYTES:
        raise BridgeError("too_large", f"{quoted(relative)} is over {EXPORT_BYTES >> 20} MB. Compress or split it.")
    return {"path": escape_invalid_bytes(relative), "mime_type": media_type(relative), "size": len(data)}, data
