"""The threads that calls run on, so that each is answered in time whatever it is waiting for."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from chatgpt_codex.deadline import set_deadline
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.process import start_thread
from chatgpt_codex.tools.call import Caller, Reply

# A tool that stops at its deadline has this long to reply with what it has, and a reply this long to be sent.
_GRACE_SECONDS, _SENDING_SECONDS = 0.75, 0.25
_IDLE_THREADS = 4
_MOST_OVERDUE = 16
_KEPT_SECONDS = 600
_CLOSE_SECONDS = 5
_GOES_ON = (
    "This call is not finished yet, and goes on in the background. Send it again with the same arguments: that waits "
    "for it and returns its result, and does nothing twice."
)
_TOO_MANY = (
    f"{_MOST_OVERDUE} of your calls are still at work past their time, so this one was not started. Send one of those "
    "again to wait for it. If none ends, tell the user: git, a disk or a lock may be stuck."
)


class CallRequest(NamedTuple):
    """What makes one call a repeat of another."""

    caller: Caller
    tool: str
    arguments: object
    writes: bool


class _Work:
    """One call, and how it ended."""

    outcome: Reply | BaseException

    def __init__(self, request: CallRequest, function: Callable[[float], Reply], deadline: float) -> None:
        self.request, self._function, self._deadline = request, function, deadline
        self.ended_at: float | None = None
        self._running = threading.Lock()
        """Held until the end. An `Event` would add a tenth to a small read."""
        self._running.acquire()

    def run(self) -> None:
        set_deadline(self._deadline)
        try:
            self.outcome = self._function(self._deadline)
        except BridgeError as error:
            # Its traceback would keep the arguments in memory until the next garbage collection.
            self.outcome = BridgeError(error.code, error.message)
        except BaseException as error:  # noqa: BLE001 - `answer` raises it
            self.outcome = error
        self.ended_at = time.monotonic()
        self._running.release()

    def wait(self, until: float) -> bool:
        if ended := self._running.acquire(timeout=max(until - time.monotonic(), 0)):
            self._running.release()
        return ended


class CallThreads:
    """Answers each call within `seconds`. One that is overdue gets `busy`, goes on, and is joined by its repeat."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._lock = threading.Lock()
        self._idle: list[queue.SimpleQueue[_Work | None]] = []
        self._overdue: list[_Work] = []
        self._closed = False

    def answer(self, request: CallRequest, function: Callable[[float], Reply]) -> Reply:
        """`function` is given its deadline, on the `time.monotonic` clock."""
        due = time.monotonic() + self._seconds - _SENDING_SECONDS
        with self._lock:
            work = self._overdue and self._repeated(request)
            work = work or self._start(_Work(request, function, due - _GRACE_SECONDS))
        ended = work.wait(due)
        with self._lock:
            self._overdue = [other for other in self._overdue if other is not work] + ([] if ended else [work])
        if not ended:
            raise BridgeError("busy", _GOES_ON)
        if isinstance(work.outcome, BridgeError):
            raise BridgeError(work.outcome.code, work.outcome.message)
        if isinstance(work.outcome, BaseException):
            raise work.outcome
        return work.outcome

    def close(self) -> None:
        """Give overdue calls a moment to end. What they leave is recovered as after a crash."""
        with self._lock:
            self._closed, until = True, time.monotonic() + _CLOSE_SECONDS
            while self._idle:
                self._idle.pop().put(None)
        for work in self._overdue:
            work.wait(until)

    def _repeated(self, request: CallRequest) -> _Work | None:
        self._overdue = [work for work in self._overdue if not _is_outdated(work, request)]
        repeated = next((work for work in self._overdue if work.request == request), None)
        running = [work.request.caller.credential for work in self._overdue if work.ended_at is None]
        if repeated is None and running.count(request.caller.credential) >= _MOST_OVERDUE:
            raise BridgeError("busy", _TOO_MANY)
        return repeated

    def _start(self, work: _Work) -> _Work:
        if self._idle:
            self._idle.pop().put(work)
        else:
            inbox: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
            inbox.put(work)
            start_thread(self._serve, inbox)
        return work

    def _serve(self, inbox: queue.SimpleQueue[_Work | None]) -> None:
        while work := inbox.get():
            work.run()
            # An idle thread must not keep a large request or reply alive.
            del work
            with self._lock:
                if self._closed or len(self._idle) >= _IDLE_THREADS:
                    return
                self._idle.append(inbox)


def _is_outdated(work: _Work, request: CallRequest) -> bool:
    """A read that has ended is done anew. So is a write, once its caller has gone on to another."""
    if work.ended_at is None:
        return False
    gone_on = request.writes and request.caller == work.request.caller and request != work.request
    return not work.request.writes or gone_on or time.monotonic() > work.ended_at + _KEPT_SECONDS
