"""One attempt at a step, from start to end: Codex's turn, the audit of its changes, the validations, the gates."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
import time
from collections.abc import Callable
from dataclasses import replace

from chatgpt_codex.codex.app_server.client import remove_empty_mount_points
from chatgpt_codex.codex.install import require_codex
from chatgpt_codex.commands.execution import CommandRequest
from chatgpt_codex.commands.executor import CommandExecutor
from chatgpt_codex.commands.sandbox import build_profile
from chatgpt_codex.commands.supervision import supervised, watched
from chatgpt_codex.commands.writes import DIRECT
from chatgpt_codex.errors import BridgeError, as_bridge_error
from chatgpt_codex.limits import abridged, listed, to_json
from chatgpt_codex.planner.audit import PathLimits, gates_for
from chatgpt_codex.planner.checkout.base import Checkout
from chatgpt_codex.planner.context import AttemptContext
from chatgpt_codex.planner.models import Run
from chatgpt_codex.planner.reports import DIFF_ARTIFACT, GateKind, ValidationResult
from chatgpt_codex.planner.states import Cause, StepEnded, cause_of
from chatgpt_codex.planner.turn import TurnDriver

_EXCERPT_BYTES = 3000
_QUESTION_CHARACTERS = 4000


class Attempt:
    """Does a step once. However it ends, even by a bug, its changes are audited and its state names the cause."""

    def __init__(
        self, context: AttemptContext, executor: CommandExecutor, checkout_of: Callable[[Run], Checkout]
    ) -> None:
        self.context, self._executor, self._checkout_of = context, executor, checkout_of
        self.turn = TurnDriver(context)
        self._gates: list[tuple[GateKind, str]] = []
        """Those that the audited changes open."""

    def run(self, orphaned: bool = False) -> None:
        """Of an attempt that a dead bridge left `orphaned`, only the audit remains to be done."""
        cause, problem = Cause.BRIDGE_FAILED, "The bridge met a fault of its own; its terminal has the details."
        try:
            checkout = self._checkout_of(self.context.run)
            cause, problem = self._recover(checkout) if orphaned else self._work(checkout), ""
        except StepEnded as ended:
            cause, problem = ended.cause, str(ended)
        except (BridgeError, OSError) as error:
            failure = as_bridge_error(error)
            cause, problem = cause_of(failure), failure.message
        finally:
            self._end(cause, self.context.redact(problem))

    def _work(self, checkout: Checkout) -> Cause:
        context, task, outcome = self.context, self.context.step.task, self.context.step.outcome
        outcome.update({"problem": "", "summary": "", "warnings": [], "checks": [], "findings": []})
        context.redact = checkout.workspace.redactor()
        require_codex(context.state)
        self._executor.admit(checkout.workspace, "")
        context.run = context.store.save(checkout.prepare())
        context.raise_if_stopped()
        context.deadline = time.monotonic() + task.timeout_seconds
        # The way back is stored before anything can change.
        restore_points = checkout.begin(context.step)
        outcome["unaudited"] = True
        context.step = context.store.save(replace(context.step, restore_points=restore_points))
        try:
            self._run_turn(checkout)
        finally:
            violations = self._audit(checkout)
        if not (task.is_review or outcome["changed_files"] or violations):
            if outcome["summary"].rstrip().endswith(("?", "？")):
                raise StepEnded(Cause.QUESTION, outcome["summary"])
            context.warn("Codex changed no file.")
        with context.store.transaction():
            context.store.move(context.step, Cause.TURN_ENDED)
        if violations:
            raise StepEnded(Cause.PATHS_VIOLATED, f"Codex changed paths that it may not: {listed(violations)}.")
        if task.validations:
            with checkout.validating(context.step):
                for validation in task.validations:
                    outcome["checks"].append(self._validate(checkout, **validation))
                context.raise_if_stopped()
        if failed := [check["name"] for check in context.step.failed_validations]:
            raise StepEnded(Cause.VALIDATION_FAILED, f"Validations failed: {listed(failed)}.")
        return Cause.SENSITIVE_CHANGE if self._gates else context.step.success

    def _recover(self, checkout: Checkout) -> Cause:
        if self.context.step.restore_points:
            remove_empty_mount_points(self.context.folder or checkout.workspace.root)
            self._audit(checkout)
        raise StepEnded(Cause.BRIDGE_STOPPED, "The bridge stopped during this step.")

    def _run_turn(self, checkout: Checkout) -> None:
        context = self.context
        sandbox = build_profile(context.state, checkout.workspace, context.folder)
        stop = functools.partial(context.stop, Cause.CANCELLED)
        # In a worktree nobody else writes and no tool reads settings, so the audit is enough.
        if checkout.journal is None or context.step.task.is_review:
            with watched(sandbox, stop) if sandbox.root == sandbox.origin else contextlib.nullcontext():
                self.turn.run(sandbox, DIRECT)
            return
        with supervised(context.state, sandbox, checkout.journal, context.warn, stop) as writes:
            self.turn.run(sandbox, writes)

    def _audit(self, checkout: Checkout) -> list[str]:
        """Record what the step really changed, whatever Codex says. Undo the paths that it may not, and return them."""
        context, step = self.context, self.context.step
        context.show("Collecting the changes.")
        changes = checkout.changes(step)
        violations = list(filter(PathLimits(step.task, checkout.workspace.paths).forbids, changes.files))
        if violations:
            context.evidence.add("undone.diff", changes.diff)
            changes = checkout.undo(step, violations)
        context.evidence.add(DIFF_ARTIFACT, changes.diff)
        step.outcome.update({"changed_files": changes.files, "checkpoint": changes.checkpoint, "unaudited": False})
        # What was approved in an earlier attempt is not asked again.
        earlier = [gate for gate in context.store.gates(step.run_id) if gate.step_id == step.id]
        approved = {(gate.kind, gate.detail) for gate in earlier if gate.state == "approved"}
        self._gates = [gate for gate in gates_for(changes) if gate not in approved]
        for note in changes.notes:
            context.warn(note)
        if undone := sorted(set(violations) - set(changes.files)):
            context.warn(f"Undone, as out of bounds: {listed(undone)}. The artifact undone.diff has them.")
        return violations

    def _validate(self, checkout: Checkout, name: str, command: str) -> ValidationResult:
        """Run one validation, in the same sandbox as `exec_command`."""
        context = self.context
        context.raise_if_stopped()
        context.show(f"Validating: {name}")
        seconds = max(1, math.ceil(context.deadline - time.monotonic()))
        request = CommandRequest(command, timeout_seconds=seconds, journal=checkout.journal)
        job = self._executor.start(checkout.workspace, request, folder=context.folder)
        with context.stoppable(lambda: job.end("stop")):
            job.wait(None)
        ended = job.state
        passed = ended.exit_code == 0 and not ended.ended_by
        artifact = context.evidence.add(
            f"validation: {name}", job.log.excerpt(sys.maxsize).text.encode(errors="replace")
        )
        context.log("validation", f"{name} {'passed' if passed else 'failed'}: {command}")
        if ended.ended_by == "timeout":
            context.stop(Cause.DEADLINE, f"The time ran out during the validation `{name}`.")
        return ValidationResult(
            name=name,
            passed=passed,
            command=command,
            exit_code=ended.exit_code,
            seconds=round(ended.seconds, 2),
            output="\n".join([job.log.excerpt(_EXCERPT_BYTES).text, *ended.notes]),
            artifact_id=artifact.id,
        )

    def _end(self, cause: Cause, problem: str) -> None:
        context, store, step = self.context, self.context.store, self.context.step
        if cause is Cause.QUESTION:
            self._gates.insert(0, ("question", abridged(problem, _QUESTION_CHARACTERS)))
        elif problem:
            step.outcome["problem"] = problem
        # A full disk must not leave the step running.
        with contextlib.suppress(OSError):
            context.log("bridge", f"The attempt ended: {cause.value}. {problem}".strip())
            context.evidence.add("result.json", to_json({"cause": cause.value, **step.outcome}))
        with store.transaction():
            store.withdraw_gates(step.id)
            for kind, detail in self._gates:
                store.open_gate(step, kind, detail)
            store.move(step, cause)
