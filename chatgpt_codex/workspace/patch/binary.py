"""The binary patches of `git diff --binary`: base-85 lines of a deflated file, or of a delta against the old one."""

from __future__ import annotations

import base64
import hashlib
import io
import string
import zlib

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.workspace.patch.model import Binary
from chatgpt_codex.workspace.versions import MAX_FILE_BYTES

_LENGTHS = " " + string.ascii_uppercase + string.ascii_lowercase
_SHA1_DIGITS = 40


def apply_binary(binary: Binary, old: bytes) -> bytes:
    if binary.old_id.strip("0"):
        algorithm = "sha1" if len(binary.old_id) <= _SHA1_DIGITS else "sha256"
        if not hashlib.new(algorithm, b"blob %d\0%b" % (len(old), old)).hexdigest().startswith(binary.old_id):
            raise BridgeError("patch_failed", "It is not the content that the diff's `index` line names.")
    if not binary.encoded:
        return b""
    try:
        packed = b"".join(base64.b85decode(line[1:])[: _LENGTHS.index(line[0])] for line in binary.encoded)
        inflater = zlib.decompressobj()
        data = inflater.decompress(packed, MAX_FILE_BYTES)
        if not inflater.eof:
            raise ValueError("cut short or too large")
        return _apply_delta(io.BytesIO(data), old) if binary.is_delta else data
    except (ValueError, IndexError, zlib.error) as error:
        raise BridgeError("invalid_patch", f"The binary patch is damaged: {error}.") from error


def _apply_delta(delta: io.BytesIO, old: bytes) -> bytes:
    old_size, new_size = _size(delta), _size(delta)
    new = bytearray()
    while (command := delta.read(1)) and len(new) <= MAX_FILE_BYTES:
        if command[0] & 0x80:
            # The low seven bits say which bytes of a four-byte offset and a three-byte length follow.
            fields = bytes(delta.read(1)[0] if command[0] >> bit & 1 else 0 for bit in range(7))
            offset, length = int.from_bytes(fields[:4], "little"), int.from_bytes(fields[4:], "little")
            new += old[offset : offset + (length or 0x10000)]
        else:
            new += delta.read(command[0])
    if (old_size, new_size) != (len(old), len(new)):
        raise ValueError("its sizes do not fit")
    return bytes(new)


def _size(delta: io.BytesIO) -> int:
    size = 0
    for shift in range(0, 64, 7):
        byte = delta.read(1)[0]
        size |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return size
