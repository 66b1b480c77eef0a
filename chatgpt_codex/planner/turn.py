"""Codex's part of an attempt: one turn, with its questions and its requests to leave the sandbox."""

from __future__ import annotations

import threading
import time
from dataclasses import replace

from chatgpt_codex.codex.app_server.client import Thread, open_thread
from chatgpt_codex.codex.app_server.messages import ApprovalRequest, TurnEvent, TurnResult, total
from chatgpt_codex.codex.app_server.profile import CodexProfile
from chatgpt_codex.codex.app_server.review import Target, priorities
from chatgpt_codex.codex.app_server.turn import Turn
from chatgpt_codex.commands.sandbox import SandboxProfile
from chatgpt_codex.commands.writes import Writes
from chatgpt_codex.errors import BridgeError
from chatgpt_codex.planner.context import AttemptContext
from chatgpt_codex.planner.prompts import INSTRUCTIONS, prompt_for
from chatgpt_codex.planner.states import Cause, StepEnded

_GATE_POLL_SECONDS = 0.2
_OWNER_SECONDS = 3600
_LONGEST_REQUEST = 8000
_ACTIVITIES = {"running": "Running", "ran": "Ran", "edited": "Edited", "retrying": "Retrying after"}


class TurnDriver:
    """Runs one turn of Codex. When `run` returns or raises, Codex and all that it started have ended."""

    def __init__(self, context: AttemptContext) -> None:
        self._context = context
        self._task = context.step.task
        self._lock = threading.Lock()
        self._turn: Turn | None = None
        self._early_messages: list[str] = []
        self._last_tool: TurnEvent | None = None

    def run(self, sandbox: SandboxProfile, writes: Writes) -> None:
        context, edits = self._context, not self._task.is_review
        context.show("Starting Codex.")
        profile = CodexProfile(sandbox, INSTRUCTIONS, writable=edits, attended=edits, writes=writes)
        with open_thread(context.state, profile, context.run.thread_id) as thread:
            if context.run.thread_id not in ("", thread.id):
                context.warn("Codex no longer had this run's thread, so it began without the earlier steps.")
            turn = self._start(thread)
            with context.stoppable(turn.interrupt):
                result, question = self._follow(turn)
        self._record(result)
        context.raise_if_stopped()
        if question:
            raise StepEnded(Cause.QUESTION, question)
        if result.status != "completed":
            raise result.failure or StepEnded(Cause.CODEX_CRASHED, "Codex broke off its turn.")

    def steer(self, message: str) -> None:
        """Pass a message on from any thread. Before the turn has begun, it joins the prompt."""
        with self._lock:
            if self._turn is None:
                self._early_messages.append(message)
                return
        try:
            self._turn.steer(message)
        except BridgeError as error:
            advice = "Codex hears nothing in a review, or once its turn is over. Call wait_step, then submit a task."
            raise BridgeError("conflict", advice) from error

    def _start(self, thread: Thread) -> Turn:
        context = self._context
        context.raise_if_stopped()
        with self._lock:
            prompt = "\n\n".join([prompt_for(context.run, context.step), *self._early_messages])
            context.log("prompt", prompt)
            context.show("Thinking.")
            if self._task.is_review:
                self._turn = thread.review(Target("custom", prompt), self._on_event)
            else:
                self._turn = thread.start(prompt, self._on_event)
        # Before its first turn, a thread cannot be resumed.
        context.run = context.store.save(replace(context.run, thread_id=thread.id))
        return self._turn

    def _follow(self, turn: Turn) -> tuple[TurnResult, str]:
        """A question ends the turn, so that no process waits for a human, and the answer can come after a restart."""
        question = ""
        while isinstance(result := turn.wait(self._context.deadline), ApprovalRequest):
            if result.kind == "question":
                question = result.text + (f"\nChoices: {'; '.join(result.choices)}" if result.choices else "")
                turn.interrupt()
            else:
                turn.answer(result, self._ask_owner(turn, result))
        return result, question

    def _ask_owner(self, turn: Turn, request: ApprovalRequest) -> bool:
        context, store = self._context, self._context.store
        wish = "run this outside the sandbox" if request.kind == "command" else "write these files outside the sandbox"
        detail = f"Codex asks to {wish}:\n{request.text}\nIts reason: {request.reason or 'none given'}"
        if len(detail) > _LONGEST_REQUEST:
            context.warn("A request to leave the sandbox was too long for anyone to check, and was declined.")
            return False
        with store.transaction():
            gate = store.open_gate(context.step, "sandbox", context.redact(detail))
            store.move(context.step, Cause.SANDBOX_REQUEST)
        context.log("gate", detail)
        context.show("Waiting for the owner.")
        asked = time.monotonic()
        # The owner decides in another process.
        while (decision := store.gate(gate.id).state) == "open":
            if context.stopped.wait(_GATE_POLL_SECONDS) or turn.crashed:
                return False
            if time.monotonic() - asked > _OWNER_SECONDS:
                context.stop(Cause.DEADLINE, "The owner did not decide within an hour.")
        context.deadline += time.monotonic() - asked
        context.show("Thinking.")
        if decision != "approved":
            context.warn(f"Codex was refused leave to {wish}: {request.text[:200]}")
        return decision == "approved"

    def _on_event(self, event: TurnEvent) -> None:
        verb = _ACTIVITIES.get(event.kind)
        self._context.show(f"{verb}: {event.text}" if verb else event.text)
        self._context.log(event.kind, event.log_text)
        if event.kind in ("ran", "edited"):
            self._last_tool = event

    def _record(self, result: TurnResult) -> None:
        context, outcome = self._context, self._context.step.outcome
        outcome["summary"] = context.redact(result.message)
        outcome["usage"] = total(outcome.get("usage", total()), result.usage)
        outcome["findings"] = [
            {**found, "title": context.redact(found["title"]), "body": context.redact(found["body"])}
            for found in result.findings
        ]
        if self._task.is_review and (count := len(priorities(result.message, result.findings))):
            context.warn(f"The review has findings: {count}.")
        # `completed` means only that the model stopped. Validations, where there are any, judge better than this.
        if self._last_tool and not self._last_tool.ok and not self._task.validations:
            context.warn(f"The last thing that Codex tried failed: {self._last_tool.text[:200]}")
