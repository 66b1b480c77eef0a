"""A route's program. Its output is always drained, and only its last lines are kept."""

from __future__ import annotations

import collections
import os
import threading
from collections.abc import Callable, Mapping, Sequence

from chatgpt_codex.process import ProcessTree

_LONGEST_LINE = 1000
_GRACE_SECONDS = 2


class Child:
    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        on_line: Callable[[str], None],
        on_end: Callable[[], None],
    ) -> None:
        """The callbacks run on a thread of the child's."""
        self.ended = False
        self._last_lines: collections.deque[str] = collections.deque(maxlen=3)
        # The current folder is often a workspace, where a program could pick up what a chat wrote.
        self._tree = ProcessTree(argv, cwd=os.path.expanduser("~"), env={**os.environ, **env})
        self._reader = threading.Thread(target=self._read, args=(on_line,), name="route output", daemon=True)
        self._reader.start()
        threading.Thread(target=self._await_end, args=(on_end,), name="route exit", daemon=True).start()

    @property
    def last_words(self) -> str:
        return "\n  ".join(self._last_lines.copy())

    @property
    def exit_code(self) -> int | None:
        return self._tree.process.returncode

    def stop(self) -> None:
        self._tree.stop(_GRACE_SECONDS)

    def _read(self, on_line: Callable[[str], None]) -> None:
        output = self._tree.process.stdout
        assert output is not None
        with output:
            while data := output.readline(_LONGEST_LINE):
                if line := data.decode(errors="replace").strip():
                    self._last_lines.append(line)
                    on_line(line)

    def _await_end(self, on_end: Callable[[], None]) -> None:
        self._tree.process.wait()
        # What the program started may hold the pipe open.
        self._reader.join(_GRACE_SECONDS)
        self.ended = True
        on_end()
