"""One job's broker: the thread that answers the calls which its filter stops.

The sandbox lets a command write nothing in the workspace, and that is the boundary. The broker adds to it: it makes
each write that the rules allow, so each has a known author and is saved first. Any other call goes on and meets
the sandbox. So does a call whose path the command changes after it was read, which therefore gains nothing.
"""

from __future__ import annotations

import contextlib
import errno
import queue
import select
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

assert sys.platform == "linux"

from chatgpt_codex.commands.broker import calls
from chatgpt_codex.commands.broker.caller import CallingThread, LeftToKernel, Memory
from chatgpt_codex.commands.broker.kernel import drop_capabilities
from chatgpt_codex.commands.broker.listener import SeccompListener
from chatgpt_codex.commands.broker.operations import Operations
from chatgpt_codex.commands.sandbox.write_rules import WriteRules
from chatgpt_codex.commands.writes import Writes
from chatgpt_codex.process import start_thread, start_watchdog
from chatgpt_codex.workspace.git import read_small
from chatgpt_codex.workspace.history import JobJournal

_T = TypeVar("_T")
_WRITING = threading.Lock()
"""Held from a write's check to its end, or one job could rename a folder that another is about to write in."""


class Broker(Writes):
    """Until `serve`, and after `stop`, it lets every call go on."""

    def __init__(self, is_confined: bool = True) -> None:
        """`is_confined` is false for a program that has a sandbox of its own."""
        self._program = calls.program(is_confined)
        self._operations: Operations | None = None

    def start(self, spawn: Callable[[], _T]) -> _T:
        listeners: queue.SimpleQueue[SeccompListener | None] = queue.SimpleQueue()
        results: list[_T] = []
        errors: list[BaseException] = []

        def under_filter() -> None:
            try:
                listeners.put(SeccompListener(self._program))
                results.append(spawn())
            except BaseException as error:  # noqa: BLE001 (it is raised again in the thread that waits)
                listeners.put(None)
                errors.append(error)

        # A thread passes its filter on to all that it starts, and never sheds it.
        start_watchdog()
        start_thread(self._listen, listeners)
        start_thread(under_filter).join()
        if errors:
            raise errors[0]
        return results[0]

    def serve(self, rules: WriteRules, journal: JobJournal) -> None:
        self._operations = Operations(rules, journal)

    def stop(self) -> None:
        with _WRITING:
            operations, self._operations = self._operations, None
        if operations:
            operations.close()

    def _listen(self, listeners: queue.SimpleQueue[SeccompListener | None]) -> None:
        """Ends when no process is left under the filter."""
        if (listener := listeners.get()) is None:
            return
        with contextlib.closing(listener):
            drop_capabilities()
            memory, handlers, waiting = Memory(), calls.handlers(), select.poll()
            waiting.register(listener.descriptor, select.POLLIN)
            while not (events := waiting.poll()[0][1]) & select.POLLHUP:
                # A caller that dies, or takes a signal, withdraws its call.
                with contextlib.suppress(FileNotFoundError, InterruptedError):
                    if events & select.POLLIN:
                        call = listener.receive()
                        self._answer(handlers[call.number], CallingThread(call, memory))

    def _answer(self, handle: calls.Handler, caller: CallingThread) -> None:
        try:
            if (operations := self._operations) is None:
                raise LeftToKernel
            with operations.journal.lock, _WRITING:
                if self._operations is None:
                    raise LeftToKernel
                operations.perform(handle, caller)
        except LeftToKernel:
            caller.call.let_continue()
        except OSError as error:
            caller.call.answer(error=error.errno or errno.EIO)


def is_available(trial: Callable[[], bool]) -> bool:
    """Whether this kernel lets a broker work, and `trial` passes under its filter. It takes Linux 5.19."""
    may_read_children = read_small(Path("/proc/sys/kernel/yama/ptrace_scope")).strip() in (b"", b"0", b"1")
    try:
        return may_read_children and Memory().works() and Broker().start(trial)
    except OSError:
        return False
