"""What checkpoints keep outside the database, whose one writer must not hold up other calls.

A large file that was deleted or replaced is kept by a hard link, under its identity. The contents that a large edit
or command replaced lie end to end in a pack, and each is known by its extent: `NAME OFFSET SIZE`.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from chatgpt_codex.errors import BridgeError
from chatgpt_codex.i18n import phrase
from chatgpt_codex.state.files import open_private, private_folder, sync_to_disk
from chatgpt_codex.workspace.fs.content import Change, identity_of
from chatgpt_codex.workspace.fs.directory import open_dir

_UNPACKED_BYTES = 1 << 20


class KeptFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, identity: str) -> str:
        return f"{self._folder}{os.sep}{identity}"

    def keep(self, path: str, identity: str) -> bool:
        """False if it cannot be linked, as from another disk."""
        with contextlib.suppress(OSError):
            private_folder(self._folder)
            os.link(path, self.path(identity), follow_symlinks=False)
        return self.holds(identity)

    def holds(self, identity: str) -> bool:
        """Not once the file has been written through another name."""
        try:
            return identity_of(os.lstat(self.path(identity))) == identity
        except OSError:
            return False

    def pack(self, changes: Sequence[Change]) -> list[Change]:
        """The changes, with what they replace either in memory, up to a megabyte in all, or durably in a pack."""
        packed, held, pack = [], 0, None
        with contextlib.ExitStack() as stack:
            for path, before, after in changes:
                data = before.read() if before else b""
                held += len(data)
                if before and data and held > _UNPACKED_BYTES:
                    pack = pack or stack.enter_context(self._new_pack())
                    before = before._replace(extent=f"{os.path.basename(pack.name)} {pack.tell()} {len(data)}")
                    pack.write(data)
                elif before:
                    before = before._replace(read=functools.partial(bytes, data))
                packed.append(Change(path, before, after))
        return packed

    def read(self, extent: str) -> bytes:
        name, offset, size = extent.split()
        with contextlib.suppress(FileNotFoundError), open(self.path(name), "rb", buffering=0) as pack:
            pack.seek(int(offset))
            if len(data := pack.read(int(size))) == int(size):
                return data
        raise BridgeError("not_found", phrase("edit.pruned"))

    def erase(self, extent: str) -> None:
        name, offset, size = extent.split()
        with contextlib.suppress(FileNotFoundError), open(self.path(name), "r+b") as pack:
            pack.seek(int(offset))
            pack.write(bytes(int(size)))

    def release_moved(self, identity: str) -> None:
        """It stays if another command has since removed the file."""
        with contextlib.suppress(FileNotFoundError):
            if os.lstat(self.path(identity)).st_nlink > 1:
                os.unlink(self.path(identity))

    def release_all_but(self, wanted: Callable[[], set[str]]) -> None:
        if self._folder.is_dir() and (names := set(os.listdir(self._folder))):
            for name in names - wanted():
                (self._folder / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def _new_pack(self) -> Iterator[BinaryIO]:
        path = private_folder(self._folder) / f"pack-{os.urandom(8).hex()}"
        try:
            with open(path, "xb", _UNPACKED_BYTES, opener=lambda _, flags: open_private(path, flags)) as pack:
                yield pack
                pack.flush()
                sync_to_disk(pack.fileno())
        except OSError:
            path.unlink(missing_ok=True)
            raise
        with contextlib.suppress(OSError), open_dir(str(self._folder), ()) as folder:
            folder.sync()


def lost_references(changes: Sequence[Change]) -> dict[str, str]:
    """The identity and path of each file, known by reference, that the changes remove rather than move."""
    staying = {change.after.digest for change in changes if change.after and change.after.is_reference}
    removed = {change.before.digest: change.path for change in changes if change.before and change.before.is_reference}
    return {identity: path for identity, path in removed.items() if identity not in staying}


def size_of(identity: str) -> int:
    return int(identity.split("-")[2])
