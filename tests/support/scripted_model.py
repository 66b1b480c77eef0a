"""The replies that tests script for the fake model, and a model that records what Codex sends it."""

import collections
import json
import secrets
import threading

from chatgpt_codex.checks.fake_model import ScriptedModel, say, stream
from chatgpt_codex.checks.fake_model import patch as patch
from chatgpt_codex.server.messages import Response, json_response


class RecordingModel(ScriptedModel):
    """`requests` holds the JSON bodies that Codex sent, oldest first."""

    def __init__(self):
        self.requests = []
        self._scripts = collections.defaultdict(collections.deque)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        super().__init__()

    def play(self, *replies, when=""):
        """Add to the script. A reply may be a function, which is called when its turn comes and may block.

        Replies with `when` answer only requests holding that word, for threads side by side.
        """
        with self._lock:
            self._scripts[when].extend(replies)

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            cues = [cue for cue, replies in self._scripts.items() if replies and cue in request]
            reply = self._scripts[max(cues, key=len)].popleft() if cues else say("Done.")
        return reply() if callable(reply) else reply

    def silence(self):
        """A reply that never comes."""
        self._closed.wait()
        return fail(500)

    def close(self):
        self._closed.set()
        super().close()


def call(tool, **arguments):
    return tool_call({"type": "function_call", "name": tool, "arguments": json.dumps(arguments)})


def run(command):
    return call("exec_command", cmd=command)


def escalate(command, reason):
    """Ask to run a command outside the sandbox."""
    return call("exec_command", cmd=command, sandbox_permissions="require_escalated", justification=reason)


def ask(question, *choices):
    options = [{"label": choice, "description": choice} for choice in choices or ("Yes", "No")]
    return call(
        "request_user_input", questions=[{"id": "q", "header": "Ask", "question": question, "options": options}]
    )


def review(*findings, summary="Reviewed."):
    """End a review with findings, each a path, a line, a priority and a title."""
    listed = [
        {
            "title": f"[P{priority}] {title}",
            "body": f"About: {title}",
            "confidence_score": 0.9,
            "priority": priority,
            "code_location": {"absolute_file_path": path, "line_range": {"start": line, "end": line}},
        }
        for path, line, priority, title in findings
    ]
    verdict = "patch is incorrect" if findings else "patch is correct"
    overall = {"overall_correctness": verdict, "overall_explanation": summary, "overall_confidence_score": 0.9}
    return say(json.dumps({"findings": listed, **overall}))


def fail(status, kind="error"):
    return json_response({"error": {"type": kind, "message": f"scripted {kind}"}}, status)


def cut_short():
    """A stream that ends before its first event."""
    return Response(200)


def tool_call(item):
    """Any item of the Responses API that calls a tool."""
    return stream({**item, "call_id": f"call_{secrets.token_hex(6)}"})
