"""Handing the terminal to the ordinary Codex. Its input, output, signals and exit are the caller's own."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from chatgpt_codex.codex.binary import Codex
from chatgpt_codex.codex.failures import failure

if sys.platform == "win32":

    def hand_over(codex: Codex, arguments: Sequence[str], holding: contextlib.ExitStack | None) -> int:
        """Run Codex to its end, then close `holding`."""
        with holding or contextlib.ExitStack():
            # A batch file's arguments pass through cmd.exe, which would run parts of the prompt.
            if codex.native.suffix.lower() != ".exe":
                raise failure("missing")
            # The console sends these to Codex too.
            for number in (signal.SIGINT, signal.SIGBREAK):
                signal.signal(number, lambda *_: None)
            return subprocess.call([codex.native, *arguments])

else:
    _FORWARDED = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)

    def hand_over(codex: Codex, arguments: Sequence[str], holding: contextlib.ExitStack | None) -> int:
        """Become Codex. With something to close after it, stand in for it instead, and end as it ends."""
        argv = [str(codex.command), *arguments]
        if holding is None:
            # Python ignores these, and Codex would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execv(argv[0], argv)
        with holding:
            code = _stand_in(argv)
        if code < 0:
            with contextlib.suppress(OSError):
                signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
        return code

    def _stand_in(argv: Sequence[str]) -> int:
        process = subprocess.Popen(argv, close_fds=False)
        for number in _FORWARDED:
            signal.signal(number, lambda received, _: process.send_signal(received))
        return process.wait()
