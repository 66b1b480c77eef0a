"""The scheduler: starts queued steps, each on a thread of its own, and stops them when access ends.

The queue is the store's pending steps, so another process can add to it. Nothing polls while no step is at work and
no question waits for its answer.
"""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from chatgpt_codex.commands.executor import CommandExecutor
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.planner.attempt import Attempt
from chatgpt_codex.planner.checkout.base import Checkout
from chatgpt_codex.planner.context import AttemptContext
from chatgpt_codex.planner.models import Run, Step
from chatgpt_codex.planner.states import LIVE_CAUSES, QUEUED_CAUSES, TRANSITIONS, WORKING, Cause
from chatgpt_codex.planner.store import RunStore
from chatgpt_codex.process import start_thread
from chatgpt_codex.state.home import State

_POLL_SECONDS = 1
_STOP_SECONDS = 15
_ACCESS_ENDED = "The owner ended access, or the permission to run commands."


class Scheduler:
    """Owns the running attempts. Making one ends those that an earlier bridge left at work."""

    def __init__(self, state: State, executor: CommandExecutor, checkout_of: Callable[[Run], Checkout]) -> None:
        self._state, self._executor, self._checkout_of = state, executor, checkout_of
        self._store = RunStore(state.store)
        self._changed = threading.Condition()
        """Guards what follows. Take it before the store's lock, never after."""
        self._attempts: dict[str, Attempt] = {}
        self._polling = self._closed = False
        for step in self._store.steps_with(*LIVE_CAUSES):
            if step.dies_with_bridge:
                self._attempt_at(step).run(orphaned=True)
        self.dispatch()

    def dispatch(self) -> None:
        """Stop the steps that may no longer run, and start those that have room."""
        with self._changed:
            if self._closed:
                return
            for attempt in self._attempts.values():
                if not self._state.may_run(attempt.context.run.workspace, attempt.context.step.author_id):
                    attempt.context.stop(Cause.ACCESS_ENDED, _ACCESS_ENDED)
            for step in self._store.steps_with(*QUEUED_CAUSES):
                self._try_to_start(step)
            if not self._polling and self._has_work():
                self._polling = True
                start_thread(self._poll)
            self._changed.notify_all()

    def activity(self, step_id: str) -> str:
        attempt = self._attempts.get(step_id)
        return attempt.context.activity if attempt else "Queued behind the steps of other runs."

    def wait(self, step_id: str, deadline: float) -> Step:
        """The step, once it is no longer at work or `time.monotonic()` reaches `deadline`."""
        self.dispatch()
        with self._changed:
            while (step := self._store.step(step_id)).state in WORKING and time.monotonic() < deadline:
                self._changed.wait(deadline - time.monotonic())
            return step

    def steer(self, step_id: str, message: str) -> None:
        with self._changed, self._store.transaction():
            step = self._store.step(step_id)
            if step.state == "pending":
                self._store.save(replace(step, note=f"{step.note}\n\n{message}".strip()))
                return
            attempt = self._attempts.get(step_id) if step.live and step.state != "validating" else None
        if attempt is None:
            raise BridgeError("conflict", f"The step is `{step.state}`, so Codex hears nothing. Submit a new task.")
        attempt.turn.steer(message)
        attempt.context.log("steer", message)

    def cancel(self, step_id: str) -> None:
        """Cancelling what has ended changes nothing. The gates on its changes stay open, as its work is kept."""
        with self._changed:
            with self._store.transaction():
                step = self._store.step(step_id)
                attempt = self._attempts.get(step_id) if step.live and step.state != "pending" else None
                if attempt is None and step.state in TRANSITIONS[Cause.CANCELLED].sources:
                    for gate in self._store.open_gates(step_id):
                        if gate.kind == "question":
                            self._store.close_gate(gate.id, "withdrawn")
                    self._store.move(step, Cause.CANCELLED)
            self._changed.notify_all()
            if attempt is not None:
                attempt.context.stop(Cause.CANCELLED, "The planner cancelled it.")
                self._changed.wait_for(lambda: self._attempts.get(step_id) is not attempt, _STOP_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for attempt in self._attempts.values():
                attempt.context.stop(Cause.BRIDGE_STOPPED, "The bridge was stopped during this step.")
            self._changed.wait_for(lambda: not self._attempts, _STOP_SECONDS)

    def _try_to_start(self, step: Step) -> None:
        run = self._store.run(step.run_id)
        if not self._state.may_run(run.workspace, step.author_id):
            step.outcome["problem"] = _ACCESS_ENDED
            with self._store.transaction():
                self._store.move(step, Cause.ACCESS_ENDED)
        elif self._has_room(run):
            with self._store.transaction():
                step = self._store.move(step, Cause.STARTED)
            self._attempts[step.id] = self._attempt_at(step)
            start_thread(self._work, step.id)

    def _has_room(self, run: Run) -> bool:
        busy = [attempt.context.run for attempt in self._attempts.values()]
        if any(other.id == run.id or (other.root == run.root and not other.isolated) for other in busy):
            return False
        return len(busy) < self._state.config.read().max_parallel_runs

    def _has_work(self) -> bool:
        return bool(self._attempts or self._store.steps_with(Cause.QUESTION, *QUEUED_CAUSES))

    def _attempt_at(self, step: Step) -> Attempt:
        return Attempt(AttemptContext(self._state, step, self._notify), self._executor, self._checkout_of)

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _work(self, step_id: str) -> None:
        try:
            self._attempts[step_id].run()
        finally:
            with self._changed:
                del self._attempts[step_id]
                self._changed.notify_all()
            self.dispatch()

    def _poll(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._changed:
                if self._closed or not self._has_work():
                    self._polling = False
                    return
                # A store that is busy or full now may be well at the next look.
                with contextlib.suppress(OSError):
                    self.dispatch()
