"""A fake model provider on loopback, so that `api-smoke` runs the real Codex with no login, quota or network."""

from __future__ import annotations

import collections
import contextlib
import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from chatgpt_codex.server.listener import Listener
from chatgpt_codex.server.messages import MAX_BODY_BYTES, Request, Response

# Of the models that Codex knows, this one calls its tools directly; the others do it from JavaScript.
_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
cli_auth_credentials_store = "file"
analytics.enabled = false
feedback.enabled = false
sandbox_workspace_write.exclude_slash_tmp = true

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
shell_snapshot = false
unbounded_connection_retries = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
_USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


def say(text: str) -> Response:
    """End the turn with a message."""
    content = [{"type": "output_text", "text": text}]
    return stream({"type": "message", "role": "assistant", "id": f"msg_{secrets.token_hex(6)}", "content": content})


def patch(body: str) -> Response:
    """Apply a patch, given without its first and last lines."""
    text = f"*** Begin Patch\n{body.rstrip()}\n*** End Patch\n"
    return stream({"type": "custom_tool_call", "name": "apply_patch", "input": text, "call_id": secrets.token_hex(6)})


def stream(item: Mapping[str, object]) -> Response:
    """Answer with one item of the Responses API."""
    events = (
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "scripted", "usage": _USAGE}},
    )
    return Response(200, "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(), "text/event-stream")


class ScriptedModel:
    """A provider that gives the replies of a script, and then says "Done.". It serves from its making until `close`."""

    def __init__(self) -> None:
        self._script: collections.deque[Response] = collections.deque()
        self._running = contextlib.ExitStack()
        listener = self._running.enter_context(Listener("127.0.0.1", 0, self._handle).running())
        self.url = f"http://127.0.0.1:{listener.port}"

    def play(self, *replies: Response) -> None:
        self._script.extend(replies)

    def answer(self, request: str) -> Response:
        return self._script.popleft() if self._script else say("Done.")

    def install(self, codex_home: Path) -> dict[str, str]:
        """Make a private Codex home that uses this model, and return the variables that select it."""
        codex_home.mkdir(parents=True, exist_ok=True)
        (codex_home / "config.toml").write_text(_CONFIG.format(url=self.url), encoding="utf-8")
        # Whatever else Codex might fetch is sent here too, and refused.
        proxies = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url, "ALL_PROXY": self.url, "NO_PROXY": "127.0.0.1"}
        return {"CODEX_HOME": str(codex_home), **proxies, **{name.lower(): value for name, value in proxies.items()}}

    def close(self) -> None:
        self._running.close()

    def _handle(self, request: Request) -> Response:
        return self.answer(request.read(MAX_BODY_BYTES).decode()) if request.path == "/v1/responses" else Response(404)
