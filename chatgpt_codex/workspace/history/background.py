"""Runs tasks on one background thread, in order, so that an edit's waits for the disk overlap.

Starting a thread for each, or `concurrent.futures`, would cost about as much as the overlap saves.
"""

from __future__ import annotations

import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator

from chatgpt_codex.process import start_thread
from chatgpt_codex.workspace.fs.directory import DirHandle

Task = Callable[[], object]
_MOST_HELD_FILES = 64


class BackgroundThread:
    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._lock, self._closed = threading.Lock(), False
        start_thread(self._work)

    @contextlib.contextmanager
    def doing(self, *tasks: Task) -> Iterator[None]:
        """The block ends once the tasks have, and fails if one did."""
        ending: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        self._submit(lambda: ending.put(_failure_of(tasks)))
        try:
            yield
        finally:
            error = ending.get()
        if error:
            raise error

    @contextlib.contextmanager
    def freeing(self, folder: DirHandle, name: str) -> Iterator[None]:
        """For replacing a file. Whoever lets go of it last frees its blocks, which is most of a rename's time."""
        held = None
        if sys.platform == "linux" and self._tasks.qsize() < _MOST_HELD_FILES:
            with contextlib.suppress(OSError):
                held = folder.open(name, os.O_PATH)
        try:
            yield
        finally:
            if held is not None:
                self._submit(lambda: os.close(held))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._tasks.put(None)

    def _submit(self, task: Task) -> None:
        """An edit may outlast its workspace. It then runs its own tasks, as the thread has ended."""
        with self._lock:
            if not self._closed:
                self._tasks.put(task)
                return
        task()

    def _work(self) -> None:
        for task in iter(self._tasks.get, None):
            task()
            del task  # It may hold whole files.


def _failure_of(tasks: tuple[Task, ...]) -> BaseException | None:
    try:
        for task in tasks:
            task()
    except BaseException as error:  # noqa: BLE001 (it is raised again in the thread that waits)
        return error
    return None
