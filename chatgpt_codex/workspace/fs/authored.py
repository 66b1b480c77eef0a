"""The content that chats have written into a workspace's files with secret names. It is no secret from them.

Only digests are kept, as the names of empty files. So a file is open wherever it is moved, and secret again as soon
as the owner changes it. A chat cannot write bytes that it does not know, so it opens nothing of the owner's this way.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

from chatgpt_codex.state.files import private_folder

MAX_AUTHORED_BYTES = 1 << 20


class AuthoredContent:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, content: bytes) -> None:
        # On a full disk the file just stays secret.
        with contextlib.suppress(OSError):
            if len(content) < MAX_AUTHORED_BYTES:
                (private_folder(self._folder) / hashlib.sha256(content).hexdigest()).touch(0o600)

    def is_empty(self) -> bool:
        return not self._folder.exists()

    def holds(self, content: bytes) -> bool:
        return os.path.exists(f"{self._folder}/{hashlib.sha256(content).hexdigest()}")
