"""One turn of a Codex thread, from its start to its result."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from chatgpt_codex.codex.app_server import messages
from chatgpt_codex.codex.app_server.messages import ApprovalRequest, Json, TurnEvent, TurnResult, Usage, Watcher, total
from chatgpt_codex.codex.app_server.review import parse_review
from chatgpt_codex.codex.app_server.rpc import AppServer
from chatgpt_codex.codex.failures import failure, turn_failure
from chatgpt_codex.errors import BridgeError

_INTERRUPT_SECONDS = 5
_WAKE: Json = {"method": "wake", "params": {}}
_NO_REVIEW = "Reviewer failed to output a response."


def text_input(text: str) -> list[Json]:
    return [{"type": "text", "text": text}]


class Turn:
    """A running turn. One Python thread waits for it; any may steer or interrupt it."""

    def __init__(self, server: AppServer, thread_id: str, turn_id: str, root: Path, watch: Watcher | None) -> None:
        self._server, self._thread_id, self._id, self._root, self._watch = server, thread_id, turn_id, root, watch
        # A review runs under a second id, which only `turn/started` reveals and which an interrupt must name.
        self._running_id = ""
        self._interrupt_wanted = False
        self._paths: dict[str, list[str]] = {}
        self._message = self._draft = self._review = ""
        self._usage = total()
        self._provider_error: BridgeError | None = None
        """Kept until the provider answers again."""

    @property
    def crashed(self) -> bool:
        """If so, no request needs its answer, and `wait` returns the failure."""
        return self._server.gone

    def wait(self, deadline: float) -> TurnResult | ApprovalRequest:
        """The result, or a request to `answer` before waiting again. At `deadline` (monotonic) the turn is ended."""
        try:
            while not (self._interrupt_wanted and self._running_id):
                message = self._server.next_event(deadline)
                if message is None:
                    cause = self._provider_error or failure("timeout")
                    self._stop()
                    return self._result("failed", cause)
                if result := self._handle(message):
                    return result
            return self._stop()
        except BridgeError as error:
            return self._result("interrupted") if self._interrupt_wanted else self._result("failed", error)

    def finish(self, deadline: float) -> TurnResult:
        """Wait with nobody to ask: every request is declined, and a failure is raised."""
        while isinstance(result := self.wait(deadline), ApprovalRequest):
            self.answer(result, accept=False)
        if result.status != "completed":
            raise result.failure or failure("interrupted")
        return result

    def answer(self, request: ApprovalRequest, accept: bool, words: str = "") -> None:
        """Accept or decline a request, or reply to a question with `words`. The turn goes on either way."""
        self._server.send({"id": request.id, "result": request.result(accept, words)})

    def steer(self, text: str) -> None:
        """Add to the model's next request. Codex refuses once the turn is over, and in a review."""
        self._server.request("turn/steer", threadId=self._thread_id, expectedTurnId=self._id, input=text_input(text))

    def interrupt(self) -> None:
        """Make `wait` end the turn, now or when it is next called."""
        self._interrupt_wanted = True
        self._server.events.put(_WAKE)

    def _stop(self) -> TurnResult:
        deadline = time.monotonic() + _INTERRUPT_SECONDS
        # The reply is not awaited: the turn may be over already, or Codex stuck.
        params = {"threadId": self._thread_id, "turnId": self._running_id or self._id}
        self._server.send({"id": "interrupt", "method": "turn/interrupt", "params": params})
        with contextlib.suppress(BridgeError):
            while message := self._server.next_event(deadline):
                if isinstance(result := self._handle(message), TurnResult):
                    return result
        self._server.close()
        return self._result("interrupted")

    def _handle(self, message: Json) -> TurnResult | ApprovalRequest | None:
        if "id" in message:
            request = messages.request_of(message, self._paths)
            if request is None:
                self._server.send(messages.automatic_reply(message))
            return request
        method, params = message["method"], message.get("params") or {}
        if params.get("threadId") != self._thread_id:
            return None
        if method == "turn/started":
            self._running_id = params["turn"]["id"]
        elif method == "turn/completed" and params["turn"]["id"] == self._id:
            return self._completed(params["turn"])
        elif params.get("turnId") in (self._id, self._running_id):
            self._handle_notification(method, params)
        return None

    def _handle_notification(self, method: str, params: Json) -> None:
        if method in ("item/started", "item/completed"):
            self._handle_item(params["item"], method == "item/completed")
        elif method == "thread/tokenUsage/updated":
            last = params["tokenUsage"]["last"]
            read, cached, said = last["inputTokens"], last["cachedInputTokens"], last["outputTokens"]
            self._usage = total(self._usage, Usage(input_tokens=read, cached_input_tokens=cached, output_tokens=said))
        elif method == "error":
            self._provider_error = turn_failure(params["error"])
            if params["willRetry"]:
                self._emit(TurnEvent("retrying", params["error"]["message"], ok=False))

    def _handle_item(self, item: Json, completed: bool) -> None:
        kind = item["type"]
        if kind == "exitedReviewMode":
            self._review = item["review"]
        # After a review, Codex only repeats it as a message.
        if self._review or kind == "userMessage":
            return
        self._provider_error = None
        if kind == "fileChange":
            self._paths[item["id"]] = messages.paths_of(item)
        elif kind == "agentMessage" and completed:
            self._message = item["text"]
        elif kind == "agentMessage":
            self._draft = item["text"]
        self._emit(messages.event_of(item, completed))

    def _emit(self, event: TurnEvent | None) -> None:
        if event and self._watch:
            self._watch(event)

    def _completed(self, turn: Json) -> TurnResult:
        if turn["status"] == "failed":
            return self._result("failed", turn_failure(turn["error"]))
        # A reviewer that said nothing has not found the change to be sound.
        if turn["status"] == "completed" and self._review == _NO_REVIEW and not self._draft:
            return self._result("failed", failure("overloaded", _NO_REVIEW))
        return self._result(turn["status"])

    def _result(self, status: str, cause: BridgeError | None = None) -> TurnResult:
        if self._review and status == "completed":
            return TurnResult(status, *parse_review(self._review, self._draft, self._root), self._usage, None)
        return TurnResult(status, self._message, (), self._usage, cause)
