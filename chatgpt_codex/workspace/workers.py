"""Running jobs in other processes: to use more cores, and because only a process can be stopped inside a regex.

A worker ends itself when a job overruns, so a runaway job cannot outlive the bridge either. An idle one waits on its
input, and leaves when that closes.
"""

from __future__ import annotations

import contextlib
import faulthandler
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
Job = Callable[[], T]
"""A `functools.partial` of a module's function."""

WIDTH = min(os.cpu_count() or 1, 3)
"""How many workers one call may use, and how many stay. Each takes about 18 MB."""
_JOBS_PER_WORKER = 2
_MOST_BUSY = 8
_START = "import sys; sys.path.append(sys.argv[1]); from chatgpt_codex.workspace.workers import serve; serve()"


class Stopped(Exception):
    """The worker overran, or was ended."""


class Worker:
    def __init__(self) -> None:
        import subprocess

        from chatgpt_codex.process import ProcessTree

        package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        options = ["-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-W", "ignore"]
        argv = [sys.executable, *options, "-c", _START, os.path.dirname(package)]
        self._tree = ProcessTree(argv, cwd=package, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, contained=True)
        assert self._tree.process.stdin and self._tree.process.stdout
        self._input, self._output = self._tree.process.stdin, self._tree.process.stdout

    @property
    def alive(self) -> bool:
        return self._tree.process.poll() is None

    def run(self, job: Job[T], seconds: float) -> T:
        try:
            self._input.write(pickle.dumps((job, seconds)))
            self._input.flush()
            result: T = pickle.load(self._output)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise Stopped from error
        return result

    def interrupt(self) -> None:
        """From any thread."""
        self._tree.stop()

    def close(self) -> None:
        self.interrupt()
        self._output.close()
        with contextlib.suppress(OSError):
            self._input.close()


class Workers:
    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._places = threading.Semaphore(_MOST_BUSY)

    def run(self, jobs: Sequence[Job[T]], deadline: float, patience: float) -> list[T | None]:
        """Each job's result, or None. Once `deadline` passes or a job takes over `patience` seconds, no more start."""
        results: list[T | None] = [None] * len(jobs)
        pending = list(enumerate(jobs))[::-1]

        def work(wait: float) -> None:
            try:
                with self._borrowed(wait) as worker:
                    while worker and (left := deadline - time.monotonic()) > 0 and (taken := _take(pending)):
                        results[taken[0]] = worker.run(taken[1], min(left, patience))
            except Stopped:
                pending.clear()

        width = min(WIDTH, -(-len(jobs) // _JOBS_PER_WORKER))
        helpers = [threading.Thread(target=work, args=(0,), daemon=True) for _ in range(width - 1)]
        for helper in helpers:
            helper.start()
        if jobs:
            work(min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        for helper in helpers:
            helper.join()
        return results

    def close(self) -> None:
        """End the idle workers. More are started when there is work."""
        while worker := _take(self._idle):
            worker.close()

    @contextlib.contextmanager
    def _borrowed(self, wait: float) -> Iterator[Worker | None]:
        if not self._places.acquire(timeout=wait):
            yield None
            return
        with contextlib.ExitStack() as stack:
            stack.callback(self._places.release)
            while (worker := _take(self._idle)) and not worker.alive:
                worker.close()
            worker = worker or Worker()
            with contextlib.ExitStack() as ending:
                ending.callback(worker.close)
                yield worker
                with self._lock:
                    if len(self._idle) < WIDTH:
                        self._idle.append(worker)
                        ending.pop_all()


WORKERS = Workers()
"""Shared by all workspaces."""


def _take(shared: list[T]) -> T | None:
    try:
        return shared.pop()
    except IndexError:
        return None


def allow(seconds: float) -> None:
    """Only in a worker: end it unless the job returns, or calls this again, within `seconds`."""
    # This timer is a thread that does not need the interpreter's lock, which a regex never lets go of.
    faulthandler.dump_traceback_later(max(seconds, 0.001), exit=True)


def serve() -> None:
    """A worker's whole life."""
    while True:
        try:
            job, seconds = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        allow(seconds)
        result = job()
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(pickle.dumps(result))
        sys.stdout.buffer.flush()
